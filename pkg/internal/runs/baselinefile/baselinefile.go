// Package baselinefile reads and writes a baseline that is kept in a repository: JSON with a line for each scenario,
// sorted, and with no transcript. It is a stored format, so its types are its own and do not follow those of package eval.
package baselinefile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/verdict"
)

const (
	format = 1
	// MaxBytes leaves room for 100,000 scenarios with a dozen evaluators each.
	MaxBytes = 256 << 20
)

type header struct {
	Format  int    `json:"evalgate_baseline"`
	Dataset string `json:"dataset"`
	Suite   string `json:"suite"`
	Run     string `json:"run"`
	Digest  string `json:"digest"`
	Trials  int    `json:"trials"`
	Scoring string `json:"scoring"`
	// Judge is only compared with a later run's, for a note.
	Judge json.RawMessage `json:"judge,omitempty"`
	// Checksum covers every other value, but not the spaces between them, which editors and Git may change.
	Checksum string `json:"checksum"`
}

type file struct {
	header
	Scenarios []scenario `json:"scenarios"`
}

type counts struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	Errors int `json:"errors,omitempty"`
}

type scenario struct {
	ID string `json:"id"`
	counts
	Evaluators []evaluator       `json:"evaluators,omitempty"`
	Hash       string            `json:"hash"`
	Reads      map[string]string `json:"reads,omitempty"`
}

type evaluator struct {
	Name string `json:"name"`
	counts
	Values []float64 `json:"values,omitempty"`
}

func countsOf(t eval.Tally) counts { return counts{t.Passed, t.Failed, t.Errors} }

func (c counts) tally() eval.Tally {
	return eval.Tally{Passed: c.Passed, Failed: c.Failed, Errors: c.Errors}
}

func (f file) checksum() string {
	f.Checksum = ""
	return fmt.Sprintf("%x", sha256.Sum256(jsonval.Sorted(jsonval.Encode(f))))
}

// Baseline is a run's results. Dataset names what it tested in a way that holds on every machine.
type Baseline struct {
	verdict.Side
	Dataset string
	// Checksum is set by Read.
	Checksum string
}

// Write writes the file.
func Write(w io.Writer, b Baseline) error {
	run := b.Run
	f := file{header: header{
		Format: format, Dataset: b.Dataset, Suite: run.Suite, Run: run.ID, Digest: run.Digest, Trials: run.Trials, Scoring: run.Scoring,
	}}
	if run.Judge != nil {
		f.Judge = jsonval.Encode(run.Judge)
	}
	for _, s := range b.Scenarios {
		line := scenario{ID: s.ID, counts: countsOf(s.Tally), Hash: s.Hash, Reads: s.Reads}
		for _, e := range s.Evaluators {
			line.Evaluators = append(line.Evaluators, evaluator{e.Name, countsOf(e.Tally), slices.Sorted(slices.Values(e.Values))})
		}
		f.Scenarios = append(f.Scenarios, line)
	}
	slices.SortFunc(f.Scenarios, func(a, b scenario) int { return cmp.Compare(a.ID, b.ID) })
	f.Checksum = f.checksum()

	var out bytes.Buffer
	out.WriteString("{\n")
	members, _ := jsonval.Members(jsonval.Encode(f.header))
	for _, member := range members {
		fmt.Fprintf(&out, "  %q: %s,\n", member.Name, member.Value)
	}
	out.WriteString(`  "scenarios": [`)
	separator := "\n    "
	for _, line := range f.Scenarios {
		out.WriteString(separator)
		out.Write(jsonval.Encode(line))
		separator = ",\n    "
	}
	out.WriteString("\n  ]\n}\n")
	_, err := out.WriteTo(w)
	return err
}

// Read refuses anything but a whole file as Write wrote it.
func Read(content []byte) (Baseline, error) {
	var f file
	err := json.Unmarshal(content, &f)
	switch {
	case f.Format > format:
		return Baseline{}, fault.New(fault.Unsupported, "it has format %d, and this evalgate reads up to %d; upgrade evalgate", f.Format, format)
	case err != nil:
		return Baseline{}, refuse("it is not a baseline, or is cut short or in a merge conflict (%v)", err)
	case f.Format < 1:
		return Baseline{}, refuse("it is not a baseline")
	case f.Checksum != f.checksum():
		return Baseline{}, refuse("it does not match its checksum, so it was edited, merged or damaged")
	}
	run := eval.Run{ID: f.Run, Suite: f.Suite, Digest: f.Digest, Trials: f.Trials, Scenarios: len(f.Scenarios), Status: eval.Completed}
	run.Scoring = f.Scoring
	if f.Judge != nil && json.Unmarshal(f.Judge, &run.Judge) != nil || f.Trials < 1 || f.Trials > eval.MaxTrials {
		return Baseline{}, refuse("its judge or its trials are not valid")
	}
	b := Baseline{Dataset: f.Dataset, Checksum: f.Checksum}
	for _, line := range f.Scenarios {
		if min(line.Passed, line.Failed, line.Errors) < 0 || line.tally().Total() != f.Trials {
			return Baseline{}, refuse("scenario %.80q does not have %d results", line.ID, f.Trials)
		}
		s := eval.ScenarioResult{ID: line.ID, Tally: line.tally(), Hash: line.Hash, Reads: line.Reads}
		for _, e := range line.Evaluators {
			s.Evaluators = append(s.Evaluators, eval.EvaluatorResult{Name: e.Name, Tally: e.tally(), Values: e.Values})
		}
		run.Tally = run.Plus(s.Tally)
		b.Scenarios = append(b.Scenarios, s)
	}
	run.PassRate = float64(run.Passed) / float64(max(run.Total(), 1))
	b.Run = run
	return b, nil
}

func refuse(format string, args ...any) error {
	return fault.New(fault.Invalid, format, args...).
		Advise("restore it, or delete it and write it again with %s", fault.Action("run approve", "RUN", "--to", "FILE"))
}
