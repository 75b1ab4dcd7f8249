package report

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"sync"

	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
)

// These keep the page small enough to attach to a build, however large the run.
const (
	maxTranscripts = 200
	maxScenarios   = 200
	maxTextShown   = 10_000
)

//go:embed report.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"percent": percent, "interval": interval, "millis": millis, "cells": sliceCells, "decision": Rules,
		"changes": Changes, "evaluatorChanges": EvaluatorChanges, "counts": counts,
		"text":       func(text string) string { return clip(maxTextShown, text) },
		"json":       func(value json.RawMessage) string { return clip(maxTextShown, jsonval.Text(value)) },
		"at":         position,
		"agreements": Agreements, "disagreements": Disagreements,
		"breakdowns": breakdowns,
		"bands":      bands,
		"columns":    columns,
		"titled": func(title string, slices []eval.Slice) any {
			return struct {
				Title  string
				Slices []eval.Slice
			}{title, slices}
		},
	}).Parse(pageSource))
})

// HTML writes one page that needs no script and no other file: charts, and transcripts with failures first.
// It holds one page of the source's transcripts in memory at a time.
func HTML(ctx context.Context, w io.Writer, source Source, run eval.Run) error {
	return htmlPage(w, headline(run), func() error { return htmlRun(ctx, w, source, run) })
}

func htmlPage(w io.Writer, title string, body func() error) error {
	if err := pageTemplate().ExecuteTemplate(w, "open", title); err != nil {
		return err
	}
	if err := body(); err != nil {
		return err
	}
	return pageTemplate().ExecuteTemplate(w, "close", nil)
}

func htmlRun(ctx context.Context, w io.Writer, source Source, run eval.Run) error {
	o, err := newOverview(ctx, source, run, 0)
	if err != nil {
		return err
	}
	troubled, err := troubledScenarios(ctx, source, run)
	if err != nil {
		return err
	}
	head := struct {
		overview
		Troubled []eval.ScenarioResult
		Shown    int
	}{o, troubled, min(maxTranscripts, run.Total())}
	if err := pageTemplate().ExecuteTemplate(w, "head", head); err != nil {
		return err
	}
	left := head.Shown
	for _, outcome := range []eval.Outcome{eval.Fail, eval.Error, eval.Pass} {
		if left == 0 || countOf(run.Tally, outcome) == 0 {
			continue
		}
		for a, err := range source.Attempts(ctx, run.ID, eval.AttemptQuery{Outcome: outcome, Transcripts: true}) {
			if err == nil {
				err = pageTemplate().ExecuteTemplate(w, "attempt", a)
			}
			if err != nil {
				return err
			}
			if left--; left == 0 {
				break
			}
		}
	}
	return pageTemplate().ExecuteTemplate(w, "foot", run)
}

func troubledScenarios(ctx context.Context, source Source, run eval.Run) ([]eval.ScenarioResult, error) {
	if run.Status == eval.Running || run.Failed+run.Errors == 0 {
		return nil, nil
	}
	var troubled []eval.ScenarioResult
	for s, err := range source.Scenarios(ctx, run.ID) {
		if err != nil {
			return nil, err
		}
		if s.Passed < s.Total() {
			troubled = append(troubled, s)
		}
		if len(troubled) == maxScenarios {
			break
		}
	}
	return troubled, nil
}

// position turns a share into an SVG length.
func position(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// band is one outcome's part of a stacked bar.
type band struct {
	Outcome      eval.Outcome
	Start, Width float64
}

func bands(t eval.Tally) []band {
	var all []band
	start := 0.0
	for _, outcome := range []eval.Outcome{eval.Pass, eval.Fail, eval.Error} {
		if count := countOf(t, outcome); count > 0 {
			width := float64(count) / float64(t.Total())
			all, start = append(all, band{outcome, start, width}), start+width
		}
	}
	return all
}

// column is one bar of the pass^k chart. Its lengths are shares of the chart's.
type column struct {
	K                                int
	Value                            float64
	Left, Middle, Width, Top, Height float64
	Labelled                         bool
}

func columns(values []float64) []column {
	const floor, tallest, mostLabels = 0.85, 0.72, 10
	all := make([]column, len(values))
	step, every := 1/float64(len(values)), (len(values)+mostLabels-1)/mostLabels
	for i, value := range values {
		middle := (float64(i) + 0.5) * step
		all[i] = column{i + 1, value, middle - 0.35*step, middle, 0.7 * step, floor - tallest*value, tallest * value, i%every == every/2}
	}
	return all
}
