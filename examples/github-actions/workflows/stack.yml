# Gates each pull request with the dataset and the approved baseline on a deployed stack. GitHub signs in to AWS through OIDC.
name: Agent gate
on: pull_request

permissions:
  contents: read
  id-token: write

env:
  AGENT_ADDRESS: 127.0.0.1:8080
  EVALGATE_ENDPOINT: ${{ vars.EVALGATE_ENDPOINT }}

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.EVALGATE_REPOSITORY }}
          ref: ${{ vars.EVALGATE_REF }}
          path: evalgate-source
      - uses: actions/setup-go@v5
        with:
          go-version-file: evalgate-source/go.mod
          cache-dependency-path: evalgate-source/go.sum

      - name: Install evalgate
        run: |
          go -C evalgate-source build -o "$RUNNER_TEMP/bin/" ./cmd/evalgate
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      # Put your own agent here.
      - name: Start the agent
        run: |
          go -C evalgate-source build -o "$RUNNER_TEMP/agent" ./examples/market-trends
          "$RUNNER_TEMP/agent" -addr "$AGENT_ADDRESS" > agent.log 2>&1 &
          echo $! > agent.pid
          curl --silent --show-error --retry 30 --retry-connrefused --retry-delay 1 --output /dev/null "http://$AGENT_ADDRESS/ping"

      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.EVALGATE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      # --here runs on this machine, which can reach the pull request's agent, with the stack's data.
      - name: Gate
        run: >
          evalgate eval evals/stack.yaml --here --agent "http://$AGENT_ADDRESS/invocations"
          --markdown reports/summary.md --html reports/report.html --junit reports/junit.xml

      - name: Write the job summary
        if: ${{ !cancelled() }}
        run: |
          { cat reports/summary.md || echo "Nothing was run. The log of the step that failed says why."; } >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: agent-gate
          path: reports
