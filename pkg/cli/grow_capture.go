package cli

import (
	"bytes"
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

type captureFlags struct {
	dataset.LogCapture
	since, until  string
	run           string
	attempts      []int
	slower        time.Duration
	pairs, expect []string
	accept        bool
}

func (a *app) captureCommand() *cobra.Command {
	var f captureFlags
	cmd := a.draftCommand("capture NAME [FILE...]", "Turn real conversations into items: from CloudWatch Logs, span files or a run's failures",
		`  evalgate capture support spans.json runtime-logs.json
  evalgate capture support --log-group aws/spans --log-group /aws/bedrock-agentcore/runtimes/ID-DEFAULT --since 2h --errors
  evalgate capture support --target prod --session SESSION_ID --propose MODEL_ID --accept
  evalgate capture support --run RUN`, cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if err := f.resolve(time.Now()); err != nil {
				return err
			}
			staging, err := a.capture(ctx, c, args[0], args[1:], f)
			if err != nil {
				return err
			}
			result := stagingResult{Staging: staging}
			if f.accept && staging.Batch != "" {
				review, err := c.AcceptStaged(ctx, args[0], dataset.Selection{Batch: staging.Batch})
				if err != nil {
					a.note("The items are staged as batch %s, but were not accepted.", staging.Batch)
					return err
				}
				result.Accepted = &review
			}
			if err := a.printStaging(args[0], result); err != nil || staging.Refused == 0 {
				return err
			}
			return exitFailed
		})
	cmd.Long = cmd.Short + `.

Items are previewed and staged; only "evalgate staged accept", or --accept, puts them in the draft.
Personal data is masked. What the agent did is kept under "observed", and is not expected of it.`
	flags := cmd.Flags()
	flags.StringArrayVar(&f.LogGroups, "log-group", nil, "read this CloudWatch Logs `group`")
	flags.StringVar(&f.Target, "target", "", "read the log groups of this `target` of a deployed stack")
	flags.StringSliceVar(&f.Sessions, "session", nil, "the session with this `id`")
	flags.StringSliceVar(&f.Traces, "trace", nil, "the session that has the trace with this `id`")
	flags.StringVar(&f.since, "since", "", "the window's start: an age such as 90m or 7d, a date, or an RFC 3339 `time` (default: a day before its end)")
	flags.StringVar(&f.until, "until", "", "the window's end, a `time` as for --since (default: now)")
	flags.StringVar(&f.run, "run", "", "take the failed attempts of this `run`")
	flags.IntSliceVar(&f.attempts, "attempt", nil, "with --run, only the attempt with this `number`")
	flags.BoolVar(&f.Filter.Errors, "errors", false, "only sessions in which the agent, a model or a tool failed")
	flags.DurationVar(&f.slower, "slower-than", 0, "only sessions with a turn that took longer, such as 20s")
	flags.Int64Var(&f.Filter.Tokens, "min-tokens", 0, "only sessions that used at least this many tokens")
	flags.StringVar(&f.Filter.Tool, "tool", "", "only sessions that called the tool with this `name`")
	flags.IntVar(&f.Limit, "limit", dataset.DefaultCaptured, "stage at most this many, up to 1,000")
	flags.StringArrayVar(&f.pairs, "map", nil, "fill a table's column from a turn, as `COLUMN=JSONPATH`")
	flags.StringSliceVar(&f.expect, "expect", nil, "copy what the agent did into the ground truth: `response,tools`")
	flags.StringVar(&f.Propose, "propose", "", "have this `model` propose assertions: a Bedrock id, or its name at --model-url")
	modelServerFlags(cmd, &f.ModelServer)
	flags.BoolVar(&f.Unmasked, "no-mask", false, "keep personal data")
	flags.StringArrayVar(&f.Mask, "mask", nil, "also mask what matches this regular `expression`")
	flags.BoolVar(&f.Again, "again", false, "also take what was discarded before, or says the same as another item")
	flags.BoolVar(&f.DryRun, "dry-run", false, "preview, and stage nothing")
	flags.BoolVar(&f.accept, "accept", false, "put the items in the draft at once")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "accept")
	return cmd
}

// resolve fills the request's fields from the flags that are typed in another form.
func (f *captureFlags) resolve(now time.Time) (err error) {
	f.Filter.SlowerMS = f.slower.Milliseconds()
	for _, what := range f.expect {
		switch strings.TrimSpace(what) {
		case "response":
			f.ExpectResponse = true
		case "tools":
			f.ExpectTools = true
		default:
			return fault.New(fault.Invalid, "--expect takes response, tools or both, not %q", what)
		}
	}
	if f.From, err = parseMoment("--since", f.since, now); err != nil {
		return err
	}
	if f.To, err = parseMoment("--until", f.until, now); err != nil {
		return err
	}
	f.Map, err = parsePairs(f.pairs)
	return err
}

// parseMoment reads an age or a time. One without a zone is local.
func parseMoment(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.New(fault.Invalid, "%s %q is not a time; write an age such as 90m or 7d, or a time such as 2026-03-02T14:00:00Z", flag, text)
}

func (a *app) capture(ctx context.Context, c *client.Client, name string, paths []string, f captureFlags) (dataset.Staging, error) {
	fromFiles, fromRun, fromLogs := len(paths) > 0, f.run != "", len(f.LogGroups) > 0 || f.Target != ""
	switch {
	case !fromLogs && (len(f.Sessions)+len(f.Traces) > 0 || f.since != "" || f.until != ""):
		return dataset.Staging{}, fault.New(fault.Invalid, "--session, --trace, --since and --until are for CloudWatch Logs; add --log-group or --target")
	case !fromRun && len(f.attempts) > 0:
		return dataset.Staging{}, fault.New(fault.Invalid, "--attempt needs --run")
	case fromLogs && !fromRun && !fromFiles:
		return c.CaptureLogs(ctx, name, f.LogCapture, a.progress())
	case fromRun && !fromLogs && !fromFiles:
		return c.CaptureRun(ctx, name, dataset.RunCapture{Capture: f.Capture, Run: f.run, Attempts: f.attempts}, a.progress())
	case fromLogs || fromRun || !fromFiles:
		return dataset.Staging{}, fault.New(fault.Invalid, "give one source: span files, --run, or CloudWatch Logs with --log-group or --target")
	}
	files, err := a.readSpanFiles(paths)
	if err != nil {
		return dataset.Staging{}, err
	}
	return c.CaptureFiles(ctx, name, files, f.Capture, a.progress())
}

func (a *app) readSpanFiles(paths []string) (files []client.SpanFile, _ error) {
	var total int64
	for _, path := range paths {
		content, err := a.readInput(path, dataset.MaxSpanBytes)
		if total += int64(len(content)); err == nil {
			err = dataset.CheckSpanBytes(total)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, client.SpanFile{Name: filepath.Base(path), Content: bytes.NewReader(content), Size: int64(len(content))})
	}
	return files, nil
}
