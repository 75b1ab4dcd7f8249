package infra

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"evalgate/pkg/dataset"
	"evalgate/pkg/deployment"
	"evalgate/pkg/eval"
	"evalgate/pkg/fault"
)

// Automation is the part of Props that sets up gates, schedules and notifications.
type Automation struct {
	// Gates are the functions that pipelines invoke, by name.
	Gates map[string]Gate `json:"gates,omitempty"`
	// Schedules and EventRules start saved suites, as their project's trigger function.
	Schedules  []Schedule  `json:"schedules,omitempty"`
	EventRules []EventRule `json:"eventRules,omitempty"`
	// TriggerClearances are, by project, the tags of the Rules that admit its trigger function.
	TriggerClearances map[string][]string `json:"triggerClearances,omitempty"`

	// EventBus is the ARN of the bus that gets evalgate's events, in place of the default one.
	EventBus string `json:"eventBus,omitempty"`
	// NotifyTopic is the ARN of an SNS topic that gets a message for each run, and NotifyTopicKey that of its KMS key, if it has one.
	NotifyTopic    string `json:"notifyTopic,omitempty"`
	NotifyTopicKey string `json:"notifyTopicKey,omitempty"`
}

// automation holds their resources.
type automation struct {
	gates, triggers map[string]*function
}

// addAutomation runs once everything else exists, and before the api, worker and jobs functions are given their settings.
func (e *Evalgate) addAutomation() error {
	if err := e.props.validateAutomation(); err != nil {
		return err
	}
	e.automation = automation{gates: map[string]*function{}, triggers: map[string]*function{}}
	e.api.putEvents()
	for _, f := range []*function{e.worker, e.jobs} {
		f.putEvents()
		f.publishMessages()
	}
	for _, name := range slices.Sorted(maps.Keys(e.props.Gates)) {
		if err := e.addGate(name, e.props.Gates[name]); err != nil {
			return err
		}
	}
	if len(e.props.Gates) > 0 {
		e.watchPipelines()
	}
	if len(e.props.Projects) == 0 {
		return nil
	}
	e.newAlarm("RunNotStarted", "A schedule or a rule fired and started no run. `evalgate schedule list` and the Run Not Started event say why.",
		awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
			Namespace: new(deployment.MetricNamespace), MetricName: new(deployment.NotStartedMetric), Statistic: new("Sum"),
			DimensionsMap: &map[string]*string{"Deployment": e.stack.StackName()},
		}))
	return e.addTriggers()
}

func (f *function) putEvents() {
	bus := f.e.props.EventBus
	f.settings.Deployment, f.settings.Bus = *f.e.stack.StackName(), bus
	if bus == "" {
		bus = f.e.arn("events", "event-bus/default")
	}
	f.allow([]string{"events:PutEvents"}, bus)
}

func (f *function) publishMessages() {
	if f.settings.Topic = f.e.props.NotifyTopic; f.settings.Topic != "" {
		f.allow([]string{"sns:Publish"}, f.settings.Topic)
	}
	if key := f.e.props.NotifyTopicKey; key != "" {
		f.allow([]string{"kms:GenerateDataKey", "kms:Decrypt"}, key)
	}
}

// bind lets f start runs in one project, as its own role. The rules whose tags are among clearances admit that role.
func (f *function) bind(project string, clearances []string) {
	e, role := f.e, *f.role.RoleArn()
	f.settings.Binding = deployment.Binding{Project: project, Caller: role}
	f.settings.Projects = map[string]deployment.Project{project: e.props.Projects[project]}
	f.settings.Rules = admitting(e.props.Rules, role, clearances)
	f.readTables(e.drafts, e.versions)
	f.writeTables(e.runs)
	f.writeBlobs("runs/")
	f.driveRuns()
	awscdk.NewCfnOutput(f.scope, new("Name"), &awscdk.CfnOutputProps{
		Description: new("The function " + *f.scope.Node().Id() + ", of project " + project), Value: f.lambda.FunctionName(),
	})
}

// review gathers the mistakes in the automation settings.
type review struct {
	Props
	problems []fault.Problem
	seen     map[string]bool
}

func (r *review) require(ok bool, field, message string) {
	if !ok {
		r.problems = append(r.problems, fault.Problem{Field: field, Message: message})
	}
}

func (r *review) accept(field string, err error) { r.require(err == nil, field, fmt.Sprint(err)) }

func (r *review) binding(at, project string, clearances []string) {
	_, listed := r.Projects[project]
	r.require(listed, at, fmt.Sprintf("project %q is not among the stack's projects; name one that is, or add it", project))
	for _, tag := range clearances {
		ruled := slices.ContainsFunc(r.Rules, func(rule deployment.Rule) bool { return rule.Tag == tag })
		r.require(ruled, at, fmt.Sprintf("no rule has the tag %q; write a clearance as its rule's tag is written", tag))
	}
}

func (r *review) starter(at, kind, project, datasetName, name string) {
	r.binding(at+".project", project, nil)
	r.accept(at+".dataset", dataset.CheckName("dataset", datasetName))
	id := strings.Join([]string{kind, project, datasetName, name}, "/")
	r.require(!r.seen[id], at+".name", fmt.Sprintf("this dataset has another %s named %q; give each its own name", kind, name))
	r.seen[id] = true
}

// excludes reports whether a field of an event pattern is a list of exact values, none of them among values.
func excludes(field any, values ...string) bool {
	var listed []string
	text, err := json.Marshal(field)
	return err == nil && json.Unmarshal(text, &listed) == nil && len(listed) > 0 &&
		!slices.ContainsFunc(listed, func(value string) bool { return slices.Contains(values, value) })
}

func (p Props) validateAutomation() error {
	r := review{Props: p, seen: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(p.Gates)) {
		at, gate := "gates."+name, p.Gates[name]
		r.accept(at, dataset.CheckName("gate", name))
		r.binding(at, gate.Project, gate.Clearances)
		for _, name := range gate.Datasets {
			r.accept(at+".datasets", dataset.CheckName("dataset", name))
		}
	}
	for _, project := range slices.Sorted(maps.Keys(p.TriggerClearances)) {
		r.binding("triggerClearances."+project, project, p.TriggerClearances[project])
	}
	for i, s := range p.Schedules {
		at := fmt.Sprintf("schedules[%d]", i)
		r.starter(at, "schedule", s.Project, s.Dataset, s.Name)
		r.accept(at, s.Validate())
		r.monitorSource(at, s)
	}
	for i, rule := range p.EventRules {
		at := fmt.Sprintf("eventRules[%d]", i)
		r.starter(at, "rule", rule.Project, rule.Dataset, rule.Name)
		r.accept(at+".name", dataset.CheckName("rule", rule.Name))
		r.accept(at+".suite", dataset.CheckName("saved suite", rule.Suite))
		r.require(len(rule.Pattern) > 0, at+".pattern", `give an EventBridge pattern, such as {"source": ["evalgate"], "detail-type": ["Version Published"]}`)
		r.require(len(rule.Pattern) == 0 || excludes(rule.Pattern["source"], eval.EventSource) || excludes(rule.Pattern["detail-type"], eval.RunFinishedType, eval.RunNotStartedType),
			at+".pattern", `this could match the events of evalgate's own runs, and start runs for ever; list exact values for "source", or for "detail-type", that rule those out`)
	}
	for _, a := range [][3]string{{"eventBus", p.EventBus, ":event-bus/"}, {"notifyTopic", p.NotifyTopic, ":sns:"}, {"notifyTopicKey", p.NotifyTopicKey, ":key/"}} {
		r.require(a[1] == "" || token.MatchString(a[1]) || strings.Contains(a[1], a[2]), a[0], "give the whole ARN, not a name or an alias")
	}
	if len(r.problems) > 0 {
		return fault.New(fault.Invalid, "the stack's settings have %d problem(s)", len(r.problems)).With(r.problems...)
	}
	return nil
}
