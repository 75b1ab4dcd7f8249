package web

import (
	"fmt"
	"slices"
	"strings"

	"evalgate/pkg/eval"
)

// segment is one outcome's part of a bar, in shares of the bar's length.
type segment struct {
	Outcome  eval.Outcome
	At, Size float64
}

// bands divides a bar that stands for whole attempts. Those without a result leave their part empty.
func bands(t eval.Tally, whole int) []segment {
	share := func(n int) float64 { return float64(n) / float64(max(whole, 1)) }
	return []segment{
		{eval.Pass, 0, share(t.Passed)},
		{eval.Fail, share(t.Passed), share(t.Failed)},
		{eval.Error, share(t.Passed + t.Failed), share(t.Errors)},
	}
}

// The plot's edges within the trend chart's view box.
const plotLeft, plotRight, plotTop, plotBottom = 70.0, 970.0, 28.0, 168.0

// trend is one suite's pass rate over time. Runs are evenly spaced, oldest first.
type trend struct {
	Suite  string
	Points []point
	Line   string
}

// point is a run in a trend. Low and High are the ends of its interval.
type point struct {
	Run             eval.Run
	X, Y, Low, High float64
	// Version is set where the dataset's content differs from the run's before, and Mark is where to say so.
	Version string
	Mark    float64
	Dated   bool
	// Measured is false for a run whose errors hide its rate. It is named so, and has no part in the line.
	Measured bool
}

// trends charts each suite that has at least two comparable runs. runs are newest first.
func trends(runs []eval.Run) []trend {
	var all []trend
	for _, run := range slices.Backward(runs) {
		if run.Status != eval.Completed || run.Filtered {
			continue
		}
		i := slices.IndexFunc(all, func(t trend) bool { return t.Suite == run.Suite })
		if i < 0 {
			i, all = len(all), append(all, trend{Suite: run.Suite})
		}
		all[i].Points = append(all[i].Points, point{Run: run, Measured: measured(run)})
	}
	all = slices.DeleteFunc(all, func(t trend) bool { return len(t.Points) < 2 })
	for i := range all {
		all[i].plot()
	}
	return all
}

func (t *trend) plot() {
	const mostDates = 6
	height := func(rate float64) float64 { return plotBottom - rate*(plotBottom-plotTop) }
	step, every := (plotRight-plotLeft)/float64(len(t.Points)), (len(t.Points)+mostDates-1)/mostDates
	var line []string
	for i := range t.Points {
		p := &t.Points[i]
		p.Mark = plotLeft + float64(i)*step
		p.X, p.Y, p.Low, p.High = p.Mark+step/2, height(p.Run.PassRate), height(p.Run.Interval[0]), height(p.Run.Interval[1])
		p.Dated = i%every == every/2
		changed := i == 0 || p.Run.Version != t.Points[i-1].Run.Version || p.Run.Digest != t.Points[i-1].Run.Digest
		if changed && p.Run.Monitor == nil {
			if p.Version = "draft"; p.Run.Version > 0 {
				p.Version = fmt.Sprintf("v%d", p.Run.Version)
			}
		}
		if p.Measured {
			line = append(line, fmt.Sprintf("%.1f,%.1f", p.X, p.Y))
		}
	}
	t.Line = strings.Join(line, " ")
}
