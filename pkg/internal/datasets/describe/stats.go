package describe

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/job"
	"evalgate/pkg/internal/kit/jsonval"
)

const maxFindings = 200

// Service answers questions about datasets.
type Service struct {
	Catalog *catalog.Catalog
	Runs    Runs
}

// Stats reads a version's items once, then the results of its dataset's latest runs.
func (s *Service) Stats(ctx context.Context, task *job.Task, q dataset.StatsQuery) (dataset.Stats, error) {
	if q.Runs < 0 || q.Runs > maxRuns {
		return dataset.Stats{}, fault.New(fault.Invalid, "look at 1 to %d runs, not %d", maxRuns, q.Runs)
	}
	snapshot, err := s.Catalog.Snapshot(ctx, task.Target, q.Version)
	if err != nil {
		return dataset.Stats{}, err
	}
	stats := dataset.Stats{Version: snapshot.Version}
	for _, findings := range []*dataset.Findings{&stats.Duplicates, &stats.NoGroundTruth, &stats.Flaky, &stats.NeverPassed} {
		findings.Items = []dataset.Finding{}
	}
	reader, err := NewReader(stats.Version.Layout, q.Roles)
	if err != nil {
		return stats, err
	}
	if reader.scenario == nil {
		stats.Notes = append(stats.Notes, "no column is named input or turns, so whole rows were compared and ground truth was not looked for; name the roles with --column input=NAME")
	}
	balance, first := newTally(q.By), map[Likeness]string{}
	var ids []string
	for item, err := range snapshot.Items(ctx, 0) {
		if err != nil {
			return stats, err
		}
		ids = append(ids, item.ID)
		task.Report("reading items", int64(len(ids)), int64(stats.Version.Items))
		if likeness := reader.Likeness(item); first[likeness] != "" {
			note(&stats.Duplicates, item.ID, "same as "+first[likeness])
		} else {
			first[likeness] = item.ID
		}
		scenario, readable := reader.Scenario(item)
		if readable && !hasGroundTruth(scenario) {
			note(&stats.NoGroundTruth, item.ID, "")
		}
		if scenario.Actor != nil {
			stats.Simulated++
		}
		balance.add(categories(stats.Version.Layout, item, scenario))
	}
	if stats.Balance, err = balance.result(); err != nil {
		return stats, err
	}
	history, runs, err := s.history(ctx, task, cmp.Or(q.Runs, defaultRuns))
	stats.Runs = runs
	for _, id := range ids {
		switch h := history[id]; {
		case h.flakyRuns > 0:
			note(&stats.Flaky, id, fmt.Sprintf("passed %d of %d attempts; mixed in %d of %d runs", h.Passed, h.Total(), h.flakyRuns, h.runs))
		case h.Passed == 0 && h.Failed > 0:
			note(&stats.NeverPassed, id, fmt.Sprintf("failed %d of %d attempts in %d runs", h.Failed, h.Total(), h.runs))
		}
	}
	return stats, err
}

func note(findings *dataset.Findings, id, detail string) {
	if findings.Count++; len(findings.Items) < maxFindings {
		findings.Items = append(findings.Items, dataset.Finding{ID: id, Detail: detail})
	}
}

func hasGroundTruth(s dataset.Scenario) bool {
	return len(s.Assertions) > 0 || s.Trajectory != nil || slices.ContainsFunc(s.Turns, func(t dataset.Turn) bool { return t.Expected != "" })
}

// categories returns what an item could be counted by: its metadata, and a row's cells.
func categories(layout dataset.Layout, item dataset.Item, s dataset.Scenario) jsonval.Object {
	values, _ := jsonval.Members(s.Metadata)
	if layout.Schema != dataset.Table {
		return values
	}
	cells, _ := jsonval.Members(item.Data)
	for _, cell := range cells {
		if provenance, ok := jsonval.Members(cell.Value); ok && cell.Name == ProvenanceKey {
			cell = jsonval.Member{Name: "origin", Value: provenance.Get("origin")}
		}
		if values.Get(cell.Name) == nil {
			values = append(values, cell)
		}
	}
	return values
}
