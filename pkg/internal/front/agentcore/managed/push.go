package managed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	control "github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagentcorecontrol/types"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/front/agentcore"
	"evalgate/pkg/internal/kit/jsonval"
)

const (
	// MaxItems is how many examples a managed dataset holds.
	MaxItems         = 1000
	maxMetadataBytes = 2048
	// batchBytes leaves room under the service's 5 MB, however it counts those.
	batchBytes = 4 << 20
)

// Push is a copy to make in a managed dataset's draft.
type Push struct {
	// Target is a name, an id or an ARN. A dataset is created if it is a name that none has.
	Target string
	// Spec describes a dataset that is created.
	Spec  dataset.Spec
	Items []dataset.Item
	// Mode must be set to change a dataset that has examples.
	Mode            dataset.Mode
	Publish, DryRun bool
}

// Pushed is what a push did, or would do in a dry run.
type Pushed struct {
	ID      string `json:"dataset_id,omitempty"`
	Created bool   `json:"created"`
	dataset.Counts
	Version  string          `json:"version,omitempty"`
	DryRun   bool            `json:"dry_run,omitempty"`
	Warnings []fault.Problem `json:"warnings,omitempty"`
}

// plan is the writes that a push needs.
type plan struct {
	add, update []json.RawMessage
	remove      []string
	// changed names the scenarios in update, and present counts the draft's examples.
	changed            []fault.Problem
	present, unchanged int
}

// Push refuses whatever it can foresee before it writes anything. The service has no transactions,
// so one that fails later may leave a part, which the same push completes.
func (s *Service) Push(ctx context.Context, p Push) (Pushed, error) {
	out := Pushed{DryRun: p.DryRun}
	if err := checkItems(p.Items); err != nil {
		return out, err
	}
	var remote Remote
	var err error
	if out.ID, err = s.find(ctx, p.Target); out.ID != "" && err == nil {
		remote, err = s.read(ctx, out.ID, agentcore.Draft)
	}
	if err != nil {
		return out, err
	}
	if out.Created = out.ID == ""; out.Created && !agentcore.IsName(p.Target) {
		return out, fault.New(fault.Invalid, "AgentCore has no dataset with the id %q, and its names have up to 48 letters, digits or _; give a name such as %.48s",
			p.Target, strings.ReplaceAll(p.Target, "-", "_"))
	}
	todo := compare(remote.Items, p.Items, p.Mode)
	out.Counts = dataset.Counts{Added: len(todo.add), Changed: len(todo.update), Removed: len(todo.remove), Unchanged: todo.unchanged}
	if err := todo.check(p); err != nil {
		return out, err
	}
	var creation *control.CreateDatasetInput
	if out.Created {
		creation, out.Warnings = describe(p.Target, p.Spec)
	}
	if p.DryRun {
		return out, nil
	}
	if out.Created {
		created, err := s.api.CreateDataset(ctx, creation)
		if err != nil {
			return out, explain(err)
		}
		out.ID = aws.ToString(created.DatasetId)
	}
	if out.Version, err = s.apply(ctx, out.ID, todo, p.Publish); err != nil {
		return out, fault.New(fault.CodeOf(err), "%w\nThe draft of %s may hold a part of the push; to complete it, push again with --mode %s", err, out.ID, cmp.Or(p.Mode, dataset.Append))
	}
	return out, nil
}

func checkItems(items []dataset.Item) error {
	var problems []fault.Problem
	for _, item := range items {
		fields, _ := jsonval.Members(item.Data)
		if n := len(fields.Get("metadata")); n > maxMetadataBytes {
			problems = append(problems, fault.Problem{Item: item.ID, Field: "metadata", Message: fmt.Sprintf("has %d bytes; AgentCore takes %d, so shorten it", n, maxMetadataBytes)})
		}
		if !jsonval.Absent(fields.Get("reward_function")) && (!jsonval.Absent(fields.Get("turns")) || jsonval.Absent(fields.Get("ground_truth_response"))) {
			problems = append(problems, fault.Problem{Item: item.ID, Field: "reward_function", Message: "needs a ground_truth_response and no turns in AgentCore; change or remove it"})
		}
	}
	if len(problems) > 0 {
		return fault.New(fault.Invalid, "nothing was pushed, as AgentCore would refuse these (%d):", len(problems)).With(problems...)
	}
	return nil
}

// compare pairs examples with items by scenario id, whatever the order of their keys.
func compare(examples, items []dataset.Item, mode dataset.Mode) plan {
	todo := plan{present: len(examples)}
	byID, paired := map[string]dataset.Item{}, map[string]bool{}
	for _, example := range examples {
		spelt, _ := Respell(example)
		fields, _ := jsonval.Members(spelt.Data)
		byID[jsonval.Text(fields.Get("scenario_id"))] = example
	}
	for _, item := range items {
		example, found := byID[item.ID]
		paired[example.ID] = true
		switch {
		case !found:
			todo.add = append(todo.add, item.Data)
		case !bytes.Equal(jsonval.Sorted(example.Data), jsonval.Sorted(item.Data)):
			fields, _ := jsonval.Members(item.Data)
			todo.update = append(todo.update, fields.Set(agentcore.IDKey, jsonval.Quote(example.ID)).JSON())
			todo.changed = append(todo.changed, fault.Problem{Item: item.ID, Message: "is different there"})
		}
	}
	for _, example := range examples {
		if mode == dataset.Replace && !paired[example.ID] {
			todo.remove = append(todo.remove, example.ID)
		}
	}
	todo.unchanged = todo.present - len(todo.update) - len(todo.remove)
	return todo
}

func (todo plan) check(p Push) error {
	switch total := todo.present + len(todo.add) - len(todo.remove); {
	case p.Mode == "" && todo.present > 0 && (len(todo.add) > 0 || len(todo.update) > 0 || todo.present != len(p.Items)):
		return fault.New(fault.Conflict, "nothing was pushed: AgentCore's %s exists and differs (%d to add, %d to change, %d only there). "+
			"Use --mode append to add, upsert to add and change, or replace to delete too", p.Target, len(todo.add), len(todo.update), todo.present+len(todo.add)-len(p.Items))
	case p.Mode == dataset.Append && len(todo.update) > 0:
		return fault.New(fault.Conflict, "nothing was pushed, as append never overwrites; use --mode upsert to change these (%d):", len(todo.update)).With(todo.changed...)
	case total > MaxItems:
		return fault.New(fault.Invalid, "nothing was pushed: the draft would have %d examples, and AgentCore holds %d; use --mode replace, or another name", total, MaxItems)
	}
	return nil
}

// describe leaves out what the service would refuse, and says so.
func describe(name string, spec dataset.Spec) (in *control.CreateDatasetInput, warnings []fault.Problem) {
	in = &control.CreateDatasetInput{DatasetName: &name}
	if utf8.RuneCountInString(spec.Description) > agentcore.MaxDescription {
		warnings = append(warnings, fault.Problem{Field: "description", Message: "is left out, as AgentCore takes only 200 characters"})
	} else if spec.Description != "" {
		in.Description = &spec.Description
	}
	tags := agentcore.UsersTags(spec)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if !agentcore.IsTag(key, tags[key]) || strings.HasPrefix(key, "aws:") {
			warnings = append(warnings, fault.Problem{Field: "tag " + key, Message: "is left out, as AgentCore does not take it"})
			delete(tags, key)
		}
	}
	if len(tags) > 0 {
		in.Tags = tags
	}
	return in, warnings
}

// apply makes one write at a time, as the service refuses another until it has finished the last.
func (s *Service) apply(ctx context.Context, id string, todo plan, publish bool) (version string, err error) {
	var writes []func() error
	for _, batch := range batches(todo.update) {
		writes = append(writes, func() error {
			_, err := s.api.UpdateDatasetExamples(ctx, &control.UpdateDatasetExamplesInput{DatasetId: &id, Examples: batch})
			return err
		})
	}
	for _, batch := range batches(todo.add) {
		writes = append(writes, func() error {
			source := &types.DataSourceTypeMemberInlineExamples{Value: types.InlineExamplesSource{Examples: batch}}
			_, err := s.api.AddDatasetExamples(ctx, &control.AddDatasetExamplesInput{DatasetId: &id, Source: source})
			return err
		})
	}
	for ids := range slices.Chunk(todo.remove, agentcore.MaxExamples) {
		// Deleting goes last, so that a failure loses nothing, unless it has to make room.
		at := len(writes)
		if todo.present+len(todo.add) > MaxItems {
			at = 0
		}
		writes = slices.Insert(writes, at, func() error {
			_, err := s.api.DeleteDatasetExamples(ctx, &control.DeleteDatasetExamplesInput{DatasetId: &id, ExampleIds: ids})
			return err
		})
	}
	if publish {
		writes = append(writes, func() error {
			published, err := s.api.CreateDatasetVersion(ctx, &control.CreateDatasetVersionInput{DatasetId: &id})
			if err == nil {
				version = aws.ToString(published.DatasetVersion)
			}
			return err
		})
	}
	_, err = s.settled(ctx, id, agentcore.Draft)
	for i := 0; err == nil && i < len(writes); i++ {
		if err = explain(writes[i]()); err == nil {
			_, err = s.settled(ctx, id, agentcore.Draft)
		}
	}
	return version, err
}

func batches(examples []json.RawMessage) (all [][]document.Interface) {
	size := batchBytes
	for _, example := range examples {
		if size += len(example); size > batchBytes {
			all, size = append(all, nil), len(example)
		}
		all[len(all)-1] = append(all[len(all)-1], verbatim{document.NewLazyDocument(nil), example})
	}
	return all
}

// verbatim is a document that the SDK sends as it is written: digits, order and all.
type verbatim struct {
	document.Interface
	text json.RawMessage
}

func (v verbatim) MarshalSmithyDocument() ([]byte, error) { return v.text, nil }
