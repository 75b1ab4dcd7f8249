package notify

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/runs/report"
	"evalgate/pkg/internal/store"
)

// messageBytes is about a screen of mail.
const messageBytes = 4000

func (o *Outbox) origin(project, name string) eval.Origin {
	return eval.Origin{Deployment: o.Deployment, Project: project, Dataset: name}
}

// VersionPublished returns the record of a new version's event.
func (o *Outbox) VersionPublished(d dataset.Dataset, v dataset.Version) store.Write {
	return o.record(notice{Type: eval.VersionPublishedType, Detail: jsonval.Encode(eval.VersionPublished{
		Origin: o.origin(d.Project, d.Name), Version: v.Number, Label: v.Label, Items: v.Items, Digest: v.Digest, Author: v.Author,
	})})
}

// RunFinished returns the record of a finished run's event, metrics and message.
func (o *Outbox) RunFinished(run eval.Run) store.Write {
	detail := eval.RunFinished{
		Origin: o.origin(run.Project, run.Dataset), Run: run.ID, Version: run.Version, Suite: run.Suite, Status: run.Status,
		Verdict: run.Verdict, Tally: run.Tally, PassRate: run.PassRate, Flaky: run.Flaky.Count, Cost: run.Spend.Cost,
		Filtered: run.Filtered, Overruled: run.Overruled.Attempts, Trigger: run.Trigger, StartedAt: run.StartedAt, FinishedAt: run.FinishedAt,
		NotRun: run.NotRun,
	}
	if len(run.Tries) > 1 {
		for _, attempts := range run.Tries[1:] {
			detail.Retried += attempts
		}
	}
	if c := run.Comparison; c != nil {
		detail.Baseline, detail.NewlyFailing = c.Baseline, c.NewlyFailing.Count
	}
	metrics := []metric{{"Errors", "Count", float64(run.Errors)}, {"Cost", "None", run.Spend.Cost}}
	// The rate of part of a dataset, or of a draft, would be a false step in the suite's trend.
	if run.Status == eval.Completed && !run.Filtered && (run.Version != 0 || run.Monitor != nil) {
		metrics = append(metrics, metric{"PassRate", "Percent", 100 * run.PassRate})
	}
	text := report.Brief(run, messageBytes)
	if run.Trigger != "" {
		text += "\nStarted by " + strings.Join(strings.Fields(run.Trigger), " ")
	}
	text += fmt.Sprintf("\n\nevalgate run show %s --project %s", run.ID, run.Project)
	return o.record(notice{
		Type: eval.RunFinishedType, Detail: jsonval.Encode(detail), Message: newMessage(detail.Origin, string(run.Verdict), run.Trigger, text),
		Metrics: o.embed(metrics, dimension{"Project", run.Project}, dimension{"Dataset", run.Dataset}, dimension{"Suite", run.Suite}),
	})
}

// RunNotStarted returns the record of what is said when a schedule or a rule starts no run. Its metric sets off an alarm.
func (o *Outbox) RunNotStarted(project, name, trigger, reason string) store.Write {
	detail := eval.RunNotStarted{Origin: o.origin(project, name), Trigger: trigger, Reason: reason}
	text := fmt.Sprintf("No run of %s/%s was started by %s: %s", project, name, trigger, reason)
	return o.record(notice{
		Type: eval.RunNotStartedType, Detail: jsonval.Encode(detail), Message: newMessage(detail.Origin, "not_started", trigger, text),
		Metrics: o.embed([]metric{{deployment.NotStartedMetric, "Count", 1}}),
	})
}

func newMessage(origin eval.Origin, verdict, trigger, text string) *message {
	kind, _, _ := strings.Cut(trigger, " ")
	if kind != "schedule" && kind != "rule" && kind != "pipeline" {
		kind = "api"
	}
	subject := fmt.Sprintf("evalgate %s: %s/%s", strings.ToUpper(strings.ReplaceAll(verdict, "_", " ")), origin.Project, origin.Dataset)
	return &message{subject, text, map[string]string{"project": origin.Project, "dataset": origin.Dataset, "verdict": verdict, "trigger": kind}}
}

type metric struct {
	Name, Unit string
	value      float64
}

type dimension struct{ name, value string }

// embed returns a log line in CloudWatch's embedded metric format. The deployment is always a dimension.
func (o *Outbox) embed(metrics []metric, dimensions ...dimension) json.RawMessage {
	line, names := map[string]any{}, []string{}
	for _, d := range append([]dimension{{"Deployment", o.Deployment}}, dimensions...) {
		// CloudWatch drops the metrics of a value that is not printable ASCII.
		quoted := strconv.QuoteToASCII(d.value)
		line[d.name], names = quoted[1:min(len(quoted)-1, 1024)], append(names, d.name)
	}
	for _, m := range metrics {
		line[m.Name] = m.value
	}
	line["_aws"] = map[string]any{
		"Timestamp":         o.Now().UnixMilli(),
		"CloudWatchMetrics": []map[string]any{{"Namespace": deployment.MetricNamespace, "Dimensions": [][]string{names}, "Metrics": metrics}},
	}
	return jsonval.Encode(line)
}
