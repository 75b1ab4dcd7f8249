package agentcore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

// IDKey is the key that the service adds to every example.
const IDKey = "exampleId"

// example returns an item as the service would: its id first, and then its own keys as they were written.
func example(item dataset.Item) json.RawMessage {
	fields, _ := jsonval.Members(item.Data)
	return append(jsonval.Object{{Name: IDKey, Value: jsonval.Quote(item.ID)}}, fields.Without(IDKey)...).JSON()
}

// Item returns an example under its exampleId, if it has one. That key stays in the data only if nothing else names it.
func Item(example json.RawMessage) dataset.Item {
	fields, ok := jsonval.Members(example)
	id := fields.Get(IDKey)
	if !ok || jsonval.Kind(id) != '"' {
		return dataset.Item{Data: example}
	}
	if hasOwnID(fields) {
		example = fields.Without(IDKey).JSON()
	}
	return dataset.Item{ID: jsonval.Text(id), Data: example}
}

func hasOwnID(fields jsonval.Object) bool {
	return !jsonval.Absent(fields.Get("scenario_id")) || !jsonval.Absent(fields.Get("example_id"))
}

func checkCount(field string, n int) error {
	if n < 1 || n > MaxExamples {
		return invalid(field, "has %d entries; send 1 to %d", n, MaxExamples)
	}
	return nil
}

// newItems reads and checks the examples to add. Ids that it makes up depend on token, so a repeat gets the same.
func (s *server) newItems(ctx context.Context, spec dataset.Spec, from source, token string) ([]dataset.Item, error) {
	examples, err := s.read(ctx, from)
	if err != nil {
		return nil, err
	}
	seed, items := cmp.Or(token, rand.Text()), make([]dataset.Item, len(examples))
	for i, example := range examples {
		fields, ok := jsonval.Members(example)
		if ok && schemaType(spec) == thirdPartyType && !hasOwnID(fields) {
			example = fields.Set(IDKey, jsonval.Quote(store.Sum(fmt.Append(nil, seed, "/", i))[:32])).JSON()
		}
		items[i].Data = Item(example).Data
	}
	return checked(spec.Layout, items)
}

// checked returns items as they will be stored, or every reason why they cannot be.
func checked(layout dataset.Layout, items []dataset.Item) ([]dataset.Item, error) {
	validator, err := dataset.NewValidator(layout)
	if err != nil {
		return nil, err
	}
	var all []fault.Problem
	seen := map[string]int{}
	for i := 0; i < len(items) && len(all) < fault.MaxProblems; i++ {
		item, problems := validator.Check(items[i])
		if first, repeated := seen[item.ID]; repeated && len(problems) == 0 {
			problems = []fault.Problem{{Item: item.ID, Message: fmt.Sprintf("has the same id as examples[%d]; give each its own", first)}}
		}
		for _, p := range problems {
			p.Line = i + 1
			all = append(all, p)
		}
		items[i], seen[item.ID] = item, i
	}
	if len(all) > 0 {
		return nil, fault.New(fault.Invalid, "nothing was written, as some examples are not valid:").With(all...)
	}
	return items, nil
}

// write commits items wholly or not at all: as one batch if they fit, and otherwise as a file.
func (s *server) write(ctx context.Context, name string, mode dataset.Mode, items []dataset.Item, token tokened) error {
	key, err := token.key()
	if err != nil {
		return err
	}
	if batch := (dataset.Batch{Mode: mode, Items: items}); len(items) <= MaxExamples && len(jsonval.Encode(batch)) < dataset.MaxBatchBytes {
		_, err = s.Client.WriteItems(ctx, name, batch, key)
		return err
	}
	var revision int64
	if mode == dataset.Edit { // which an import lacks
		if revision, err = s.revisionWith(ctx, name, items); err != nil {
			return err
		}
		mode = dataset.Upsert
	}
	var lines []byte
	for _, item := range items {
		lines = append(append(lines, item.Data...), '\n')
	}
	// An import is a repeat only if it names the same upload.
	request := name + " " + cmp.Or(token.ClientToken, rand.Text()) + " " + store.Sum(lines)
	file, uploaded := s.uploads.Load(request)
	if !uploaded {
		if file, err = s.Client.Upload(ctx, name, bytes.NewReader(lines), int64(len(lines))); err != nil {
			return err
		}
		file, _ = s.uploads.LoadOrStore(request, file)
	}
	_, err = s.Client.ImportUploaded(ctx, name, file.(string), dataset.ImportOptions{Mode: mode}, key, client.IfMatch(revision))
	return err
}

// revisionWith returns a revision of the draft that has every item's id, which a trial deletion finds in one call.
func (s *server) revisionWith(ctx context.Context, name string, items []dataset.Item) (int64, error) {
	trial := dataset.Batch{DryRun: true}
	for _, item := range items {
		trial.Delete = append(trial.Delete, item.ID)
	}
	result, err := s.Client.WriteItems(ctx, name, trial)
	if fault.CodeOf(err) == fault.NotFound && len(fault.Public(err).Problems) > 0 {
		err = fault.New(fault.NotFound, "nothing was written, as the draft has no example %q", fault.Public(err).Problems[0].Item)
	}
	return result.Revision, err
}

type addRequest struct {
	tokened
	Source source `json:"source"`
}

func (s *server) addExamples(r *http.Request, d resource, in addRequest) (receipt, error) {
	items, err := s.newItems(r.Context(), d.Spec, in.Source, in.ClientToken)
	if err != nil {
		return receipt{}, err
	}
	err = s.write(r.Context(), d.Name, dataset.Append, items, in.tokened)
	if fault.CodeOf(err) == fault.Invalid && d.Items+len(items) > dataset.MaxItems {
		err = overQuota("%v", err)
	}
	out := s.updating(d)
	for _, item := range items {
		out.Added, out.ExampleIDs = out.Added+1, append(out.ExampleIDs, item.ID)
	}
	return out, err
}

type editRequest struct {
	tokened
	Examples []json.RawMessage `json:"examples"`
}

func (s *server) updateExamples(r *http.Request, d resource, in editRequest) (receipt, error) {
	if err := checkCount("examples", len(in.Examples)); err != nil {
		return receipt{}, err
	}
	items := make([]dataset.Item, len(in.Examples))
	for i, example := range in.Examples {
		if items[i] = Item(example); items[i].ID == "" {
			return receipt{}, invalid(fmt.Sprintf("examples[%d].%s", i, IDKey), "is missing; give the id that ListDatasetExamples shows")
		}
	}
	valid, err := checked(d.Layout, slices.Clone(items))
	if err != nil {
		// An unknown id comes first, as it also contradicts the example's scenario_id.
		_, missing := s.revisionWith(r.Context(), d.Name, items)
		return receipt{}, cmp.Or(missing, err)
	}
	err = s.write(r.Context(), d.Name, dataset.Edit, valid, in.tokened)
	out := s.updating(d)
	out.Updated = len(items)
	return out, err
}

type deleteRequest struct {
	tokened
	IDs []string `json:"exampleIds"`
}

func (s *server) deleteExamples(r *http.Request, d resource, in deleteRequest) (receipt, error) {
	key, err := in.key()
	if err = cmp.Or(err, checkCount("exampleIds", len(in.IDs))); err != nil {
		return receipt{}, err
	}
	result, err := s.Client.WriteItems(r.Context(), d.Name, dataset.Batch{Delete: in.IDs}, key)
	out := s.updating(d)
	out.Deleted = result.Removed
	return out, err
}
