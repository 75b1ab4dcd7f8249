package verdict_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
	"evalgate/pkg/internal/tests/testenv"
)

// airlinePassRates returns how often gpt-4o passed each of tau-bench's airline tasks.
func airlinePassRates(t testing.TB) []float64 {
	const tasks, trials = 50, 4
	content, err := os.ReadFile(testenv.PublicData(t, "runs/tau_airline_gpt4o_runs.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	rates := make([]float64, tasks)
	for line := range bytes.Lines(content) {
		var run struct {
			Task   int `json:"task_id"`
			Reward float64
		}
		if err := json.Unmarshal(line, &run); err != nil {
			t.Fatal(err)
		}
		rates[run.Task] += run.Reward / trials
	}
	return rates
}

// tripRate returns the share of 1,000 simulated pairs of runs in which the gate finds a regression, when the candidate
// keeps a share of the baseline's passes.
func tripRate(rates []float64, trials int, keeps float64) float64 {
	const pairs = 1000
	random := rand.New(rand.NewPCG(7, uint64(trials)))
	simulate := func(keeps float64) verdict.Side {
		scenarios := make([]eval.ScenarioResult, len(rates))
		for i, rate := range rates {
			scenarios[i].ID = fmt.Sprint(i)
			for range trials {
				if random.Float64() < rate*keeps {
					scenarios[i].Passed++
				} else {
					scenarios[i].Failed++
				}
			}
		}
		return verdict.Side{Scenarios: scenarios}
	}
	trips := 0
	for range pairs {
		if verdict.Compare(simulate(1), simulate(keeps), eval.DefaultAlpha).Outcome != eval.Pass {
			trips++
		}
	}
	return float64(trips) / pairs
}

func TestAnUnchangedAgentSeldomTripsTheGateAndAWorseOneDoes(t *testing.T) {
	rates := airlinePassRates(t)
	for _, trials := range []int{1, 2, 4} {
		if alarms := tripRate(rates, trials, 1); alarms > eval.DefaultAlpha {
			t.Errorf("%d trials: %.1f%% false alarms", trials, 100*alarms)
		}
	}
	if power := tripRate(rates, 4, 0.75); power < 0.8 {
		t.Errorf("four trials catch only %.1f%% of the runs that lose a quarter of their passes", 100*power)
	}
}

func BenchmarkGatePower(b *testing.B) {
	rates := airlinePassRates(b)
	for _, trials := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprintf("trials=%d", trials), func(b *testing.B) {
			for b.Loop() {
				for unit, keeps := range map[string]float64{"%unchanged": 1, "%loses-tenth": 0.9, "%loses-quarter": 0.75, "%loses-half": 0.5} {
					b.ReportMetric(100*tripRate(rates, trials, keeps), unit)
				}
			}
		})
	}
}
