package report

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/runs/verdict"
)

type testCase struct {
	XMLName xml.Name     `xml:"testcase"`
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Seconds string       `xml:"time,attr"`
	Failure *caseProblem `xml:"failure"`
	Error   *caseProblem `xml:"error"`
	Skipped *caseProblem `xml:"skipped"`
}

type caseProblem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

func newCase(class, name string, ms int64, outcome eval.Outcome, reason string) testCase {
	c := testCase{Name: name, Class: class, Seconds: fmt.Sprintf("%.3f", float64(ms)/1000)}
	problem := &caseProblem{Message: clip(300, line(reason)), Detail: reason}
	switch outcome {
	case eval.Pass:
	case eval.Fail:
		c.Failure = problem
	default:
		c.Error = problem
	}
	return c
}

// JUnit writes one suite with a case for each of the gate's rules and the notes as its output, and one with a case for each attempt.
// CI systems fail a build on any failure or error, so the file has none exactly when the verdict is a pass:
// attempts that a passing gate tolerated are marked as skipped, with their reasons.
func JUnit(ctx context.Context, w io.Writer, source Source, run eval.Run) error {
	return junitOf(ctx, w, source, []eval.Run{run})
}

func junitOf(ctx context.Context, w io.Writer, source Source, runs []eval.Run) error {
	var total eval.Tally
	var totalSkipped int
	for _, run := range runs {
		rules, attempts, skipped := junitCounts(run)
		total, totalSkipped = total.Plus(rules).Plus(attempts), totalSkipped+skipped
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	out, all := xml.NewEncoder(w), counted("testsuites", runs[0].ID, total, totalSkipped)
	out.Indent("", "  ")
	err := out.EncodeToken(all)
	for i := 0; err == nil && i < len(runs); i++ {
		err = junitSuites(ctx, out, source, runs[i])
	}
	if err != nil {
		return err
	}
	if err := errors.Join(out.EncodeToken(all.End()), out.Close()); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}

func junitCounts(run eval.Run) (rules, attempts eval.Tally, skipped int) {
	for _, rule := range Rules(run) {
		rules.Add(rule.Outcome)
	}
	if run.Verdict == eval.Pass {
		attempts.Passed, skipped = run.Passed, run.Failed+run.Errors
	} else if run.Status != eval.Running {
		attempts = run.Tally
	}
	return rules, attempts, skipped
}

func junitSuites(ctx context.Context, out *xml.Encoder, source Source, run eval.Run) error {
	var gate struct {
		Cases []testCase
		Notes string `xml:"system-out,omitempty"`
	}
	for _, rule := range Rules(run) {
		gate.Cases = append(gate.Cases, newCase(run.Suite+".gate", rule.Name, 0, rule.Outcome, rule.Detail))
	}
	for _, note := range verdict.Notes(run) {
		gate.Notes += "Note: " + line(note) + "\n"
	}
	rules, attempts, skipped := junitCounts(run)
	if err := out.EncodeElement(gate, counted("testsuite", run.Suite+".gate", rules, 0)); err != nil || attempts.Total()+skipped == 0 {
		return err
	}
	return attemptCases(ctx, out, counted("testsuite", run.Suite, attempts, skipped), source, run)
}

func attemptCases(ctx context.Context, out *xml.Encoder, suite xml.StartElement, source Source, run eval.Run) error {
	if err := out.EncodeToken(suite); err != nil {
		return err
	}
	for a, err := range source.Attempts(ctx, run.ID, eval.AttemptQuery{}) {
		if err != nil {
			return err
		}
		name := a.Scenario
		if run.Trials > 1 {
			name += fmt.Sprintf(" (trial %d)", a.Trial)
		}
		c := newCase(run.Suite, name, a.LatencyMS, a.Outcome, a.Reason)
		if run.Verdict == eval.Pass && a.Outcome != eval.Pass {
			c.Failure, c.Error = nil, nil
			c.Skipped = &caseProblem{Message: clip(300, line(fmt.Sprintf("%s, tolerated by the gate: %s", a.Outcome, a.Reason))), Detail: a.Reason}
		}
		if err := out.Encode(c); err != nil {
			return err
		}
	}
	return out.EncodeToken(suite.End())
}

func counted(element, name string, t eval.Tally, skipped int) xml.StartElement {
	start := xml.StartElement{Name: xml.Name{Local: element}}
	for _, attribute := range [][2]string{
		{"name", name}, {"tests", strconv.Itoa(t.Total() + skipped)},
		{"failures", strconv.Itoa(t.Failed)}, {"errors", strconv.Itoa(t.Errors)}, {"skipped", strconv.Itoa(skipped)},
	} {
		start.Attr = append(start.Attr, xml.Attr{Name: xml.Name{Local: attribute[0]}, Value: attribute[1]})
	}
	return start
}
