package attempt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/model"
	"evalgate/pkg/internal/runs/evaluator/registry"
	"evalgate/pkg/internal/runs/runner"
)

// Prepare implements runner.Harnesses.
func (hs *Harnesses) Prepare(ctx context.Context, job runner.Job, scenarios iter.Seq2[runner.Candidate, error]) (runner.Preparation, error) {
	found, err := takeStock(job, scenarios)
	if err != nil {
		return runner.Preparation{}, err
	}
	if err := found.requirePrices(); err != nil {
		return runner.Preparation{}, err
	}
	if err := hs.requireFiles(job, found.selected*job.Suite.Trials, found.state, false); err != nil {
		return runner.Preparation{}, err
	}
	scoring := sha256.Sum256(jsonval.Sorted(jsonval.Encode(registry.Specs(job.Suite))))
	setup := eval.Setup{Unchecked: found.unchecked(), Estimate: found.estimate(), Scoring: hex.EncodeToString(scoring[:8])}
	setup.Priced = priced(job.Suite)
	if job.Dry {
		return runner.Preparation{Setup: setup, Calls: found.calls}, nil
	}
	h, err := hs.try(ctx, found.job, found)
	if err != nil {
		return runner.Preparation{}, err
	}
	if found.Judge {
		used := *job.Suite.Judge
		used.Cache = false // it does not make this another judge
		if used.MaxTokens == 0 {
			used.MaxTokens = model.DefaultMaxTokens
		}
		setup.Judge, setup.JudgeMode = &used, h.panel.Client.Provider.Mode()
	}
	return runner.Preparation{Setup: setup, State: jsonval.Encode(found.state)}, nil
}

// priced lists the parties whose model has a price, called or not: a rescored run carries its conversations' tokens.
func priced(suite eval.Suite) []string {
	var names []string
	add := func(name string, m *eval.Model) {
		if m == nil {
			return
		}
		if _, ok := suite.Prices[m.Model]; ok {
			names = append(names, name)
		}
	}
	add("agent", new(suite.Agent.PlainModel()))
	add("actor", suite.Actor)
	add("judge", suite.Judge)
	return names
}

// party is a model under the name of its setting.
type party struct {
	setting string
	eval.Model
}

// models lists the models that the run will call.
func (s *stock) models() []party {
	var parties []party
	if s.Judge {
		parties = append(parties, party{"judge", *s.job.Suite.Judge})
	}
	if s.Actor {
		parties = append(parties, party{"actor", *s.job.Suite.Actor})
	}
	if spec := s.job.Suite.Agent; spec.Model != "" && !s.job.ScoreOnly {
		parties = append(parties, party{"agent", spec.PlainModel()})
	}
	return parties
}

func (s *stock) requirePrices() error {
	for _, p := range s.models() {
		if _, priced := s.job.Suite.Prices[p.Model.Model]; s.job.Suite.Budget > 0 && !priced {
			return fault.New(fault.Invalid, "the budget cannot be kept without the %s's price; add prices: {%q: {input: …, output: …}}, "+
				"in dollars per million tokens", p.setting, p.Model.Model)
		}
	}
	return nil
}

// try finds a missing secret, role, model or function before the agent is called.
func (hs *Harnesses) try(ctx context.Context, job runner.Job, found *stock) (*harness, error) {
	h, err := hs.open(ctx, job, found.state, nil, nil)
	if err != nil {
		return nil, err
	}
	for err := range hs.probe(ctx, h, found) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return h, nil
}

// probe yields an error for each of the run's models and functions that cannot be used.
func (hs *Harnesses) probe(ctx context.Context, h *harness, found *stock) iter.Seq[error] {
	return func(yield func(error) bool) {
		for _, p := range found.models() {
			client, err := hs.config.Models(ctx, p.Model)
			if err == nil {
				err = client.Probe(ctx, p.Model)
			}
			if err != nil && !yield(fault.New(fault.Unavailable, "the %s cannot be used: %w", p.setting, err)) {
				return
			}
		}
		if err := h.hooks.probe(ctx); err != nil && !yield(err) {
			return
		}
		for _, caller := range h.callers() {
			if err := caller.Probe(ctx); err != nil && !yield(err) {
				return
			}
		}
	}
}
