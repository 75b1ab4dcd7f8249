package describe

import (
	"context"

	"evalgate/pkg/dataset"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/store"
)

const defaultRuns, maxRuns = 20, 100

// Runs reads a dataset's runs, newest first, and their results.
type Runs interface {
	List(ctx context.Context, t catalog.Target, suite string, p store.Paging) (dataset.Page[eval.Run], error)
	Scenarios(ctx context.Context, t catalog.Target, id string, p store.Paging) (dataset.Page[eval.ScenarioResult], error)
}

// record is how a scenario has fared since what it tests last changed.
type record struct {
	eval.Tally
	hash            string
	runs, flakyRuns int
}

// history sums up the latest completed runs. A retry or rescore shares its parent's transcripts, so it stands in for it.
func (s *Service) history(ctx context.Context, task *job.Task, limit int) (map[string]record, int, error) {
	records, superseded, runs := map[string]record{}, map[string]bool{}, 0
	for paging := (store.Paging{}); ; {
		page, err := s.Runs.List(ctx, task.Target, "", paging)
		if err != nil {
			return nil, 0, err
		}
		for _, run := range page.Items {
			superseded[run.Parent] = superseded[run.Parent] || run.Status == eval.Completed
		}
		for _, run := range page.Items {
			if run.Status != eval.Completed || run.Monitor != nil || superseded[run.ID] || runs == limit {
				continue
			}
			runs++
			task.Report("reading runs", int64(runs), 0)
			if err := s.addRun(ctx, task.Target, run.ID, records); err != nil {
				return nil, 0, err
			}
		}
		if paging.Token = page.Next; page.Next == "" || runs == limit {
			return records, runs, nil
		}
	}
}

func (s *Service) addRun(ctx context.Context, t catalog.Target, id string, records map[string]record) error {
	for paging := (store.Paging{Limit: store.MaxPageEntries}); ; {
		page, err := s.Runs.Scenarios(ctx, t, id, paging)
		if err != nil {
			return err
		}
		for _, result := range page.Items {
			r := records[result.ID]
			if r.runs > 0 && r.hash != result.Hash {
				continue
			}
			r.Tally, r.hash, r.runs = r.Plus(result.Tally), result.Hash, r.runs+1
			if result.Flaky() {
				r.flakyRuns++
			}
			records[result.ID] = r
		}
		if paging.Token = page.Next; page.Next == "" {
			return nil
		}
	}
}
