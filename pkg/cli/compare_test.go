package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"evalgate/examples/market-trends/agent"
	"evalgate/pkg/client"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/tests/clitest"
	"evalgate/pkg/internal/tests/testenv"
)

// airlineReplay holds tau-bench's recorded gpt-4o runs, by task and trial, and a dataset of its tasks.
type airlineReplay struct {
	gateRig
	runs [50][4]airlineRun
}

type airlineRun struct {
	Task     int `json:"task_id"`
	Trial    int
	Reward   float64
	Expected json.RawMessage `json:"expected_actions"`
	Called   []string        `json:"called_tools"`
}

const byReward = "evaluators: [{type: equals, value: '1'}]\ngate: {min_pass_rate: 0}\n"

func newAirlineReplay(t *testing.T) *airlineReplay {
	content, err := os.ReadFile(testenv.PublicData(t, "runs/tau_airline_gpt4o_runs.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	replay := &airlineReplay{gateRig: newGateRig(t)}
	for line := range bytes.Lines(content) {
		var run airlineRun
		if err := json.Unmarshal(line, &run); err != nil {
			t.Fatal(err)
		}
		replay.runs[run.Task][run.Trial] = run
	}
	var lines []string
	for task, runs := range replay.runs {
		lines = append(lines, fmt.Sprintf(`{"scenario_id":"task%d","turns":[{"input":"%[1]d"}],"expected_trajectory":%s}`, task, runs[0].Expected))
	}
	replay.Publish("d", lines...)
	return replay
}

// play runs an agent that repeats the recorded trials, and says their reward.
func (r *airlineReplay) play(exit int, trials []int, settings string, flags ...string) eval.Run {
	r.T.Helper()
	return r.eval(exit, r.agent(func(prompt string, before int) (string, []string) {
		task, _ := strconv.Atoi(prompt)
		run := r.runs[task][trials[before]]
		return fmt.Sprint(run.Reward), run.Called
	}), fmt.Sprintf("trials: %d\n%s", len(trials), settings), flags...)
}

func TestReplayGivesTauBenchsPublishedFigures(t *testing.T) {
	r, all := newAirlineReplay(t), []int{0, 1, 2, 3}
	run := r.play(0, all, byReward)
	if got := fmt.Sprintf("%.3f %.4f %d %d", run.PassHatK, run.StandardError, run.Passed, run.Flaky.Count); got != "[0.420 0.273 0.220 0.200] 0.0522 84 26" {
		t.Errorf("pass^k, standard error, passes and flaky tasks are %s", got)
	}
	run = r.play(1, all, "evaluators: [{type: trajectory, mode: exact}, {type: trajectory, mode: in_order}, {type: trajectory, mode: any_order}]")
	for i, want := range []int{14, 113, 114} {
		if got := run.Evaluators[i].Tally; got != (eval.Tally{Passed: want, Failed: 200 - want}) {
			t.Errorf("%s: %+v, want %d matches", run.Evaluators[i].Name, got, want)
		}
	}
}

func TestReplayedTrialsOfOneAgentNeverLookLikeARegression(t *testing.T) {
	r := newAirlineReplay(t)
	var baselines []string
	for trial := range 4 {
		baselines = append(baselines, r.play(0, []int{trial}, byReward).ID)
	}
	p, lowest := map[[2]int]float64{}, 1.0
	for before, baseline := range baselines {
		for after := range 4 {
			if after != before {
				value := r.play(0, []int{after}, byReward, "--baseline", baseline).Comparison.PValue
				p[[2]int{before, after}], lowest = value, math.Min(lowest, value)
			}
		}
	}
	halves := r.play(0, []int{2, 3}, byReward, "--baseline", r.play(0, []int{0, 1}, byReward).ID).Comparison.PValue
	if got := fmt.Sprintf("%.4f", []float64{p[[2]int{0, 1}], p[[2]int{1, 2}], lowest, halves}); got != "[0.6762 0.3872 0.3872 0.4267]" {
		t.Errorf("the p-values are %s", got)
	}
	result := clitest.JSON[client.RunComparison](r.CLI, 0, append([]string{"run", "compare"}, baselines...)...)
	for i, want := range []int{9, 9, 7} {
		if c := result.Comparisons[i]; len(c.NewlyFailing.IDs) != want || c.PValue != p[[2]int{0, i + 1}] {
			t.Errorf("trial 0 against trial %d: %+v", i+1, c)
		}
	}
}

func TestReplayWithHalfTheTasksBrokenFailsAgainstTheApprovedRun(t *testing.T) {
	const settings = "evaluators: [{type: equals, value: '1'}]\ngate: {baseline: approved}"
	r, all := newAirlineReplay(t), []int{0, 1, 2, 3}
	first := r.play(3, all, settings)
	_, command, _ := strings.Cut(first.Reasons[0], "evalgate ")
	r.Must(strings.Fields(command)...)
	for task := range 25 {
		r.runs[task] = [4]airlineRun{}
	}
	if c := r.play(1, all, settings).Comparison; fmt.Sprintf("%.3e", c.PValue) != "1.474e-05" || c.Baseline != first.ID {
		t.Errorf("%+v", c)
	}
}

func TestMarketTrendsExampleCatchesEachFault(t *testing.T) {
	r, example := newGateRig(t), filepath.Join(testenv.Root(), "examples", "market-trends")
	r.Must("dataset", "create", "market_trends", "--from", filepath.Join(example, "scenarios.jsonl"))
	r.Must("dataset", "publish", "market_trends")
	gate := func(exit int, faulty bool) eval.Run {
		server := httptest.NewServer(agent.New(faulty))
		defer server.Close()
		return clitest.JSON[eval.Run](r.CLI, exit, "eval", filepath.Join(example, "suite.yaml"), "--agent", server.URL)
	}
	faulty, fixed := gate(1, true), gate(0, false)
	var failures []int
	for _, e := range faulty.Evaluators {
		failures = append(failures, e.Failed)
	}
	if !slices.Equal(failures, []int{6, 6, 3, 3}) || fixed.Passed != fixed.Attempts {
		t.Errorf("faulty: %+v\nfixed: %+v", faulty.Evaluators, fixed.Tally)
	}
	text := r.Must("run", "compare", fixed.ID, faulty.ID)
	if !strings.Contains(text, "a regression") || !strings.Contains(text, "Newly failing  5 (price_nvda, price_tsla,") {
		t.Error(text)
	}
	r.Exits(2, []string{"run", "compare", fixed.ID, faulty.ID, "--alpha", "5"}, "between 0 and 1")
}
