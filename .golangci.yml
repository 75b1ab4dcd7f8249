version: "2"
run:
  build-tags: [e2e, real]
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, unconvert]
  settings:
    errcheck:
      # Terminal output, and closing what was only read.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
