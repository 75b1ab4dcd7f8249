package staging

import (
	"context"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/access"
	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/datasets/describe"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/store"
)

const (
	maxBatchBytes = 32 << 20
	previewItems  = 20
	previewBytes  = 1 << 20
)

// Intake is a batch in the making, and knows what the draft and the other batches have. It is for one goroutine.
type Intake struct {
	Dataset dataset.Dataset
	// Report is the result so far.
	Report dataset.Staging
	// Items may be revised until Commit.
	Items []dataset.Staged

	service   *Service
	validator *dataset.Validator
	reader    describe.Reader
	ids       map[string]bool
	alike     map[describe.Likeness]string
	bytes     int
}

// Begin reads the draft and what is staged.
func (s *Service) Begin(ctx context.Context, t catalog.Target, origin dataset.Origin) (*Intake, error) {
	d, err := s.Catalog.Find(ctx, t)
	if err != nil {
		return nil, err
	}
	in := &Intake{Dataset: d, service: s, ids: map[string]bool{}, alike: map[describe.Likeness]string{}}
	if in.validator, err = dataset.NewValidator(widen(d.Layout, origin == dataset.Captured)); err != nil {
		return nil, err
	}
	if in.reader, err = describe.NewReader(d.Layout, dataset.Roles{}); err != nil {
		return nil, err
	}
	draft, err := s.Catalog.Snapshot(ctx, t, dataset.Draft)
	if err != nil {
		return nil, err
	}
	for item, err := range draft.Items(ctx, 0) {
		if err != nil {
			return nil, err
		}
		in.remember(item)
	}
	for item, err := range s.waiting(ctx, d.UID, func(string) bool { return true }) {
		if err != nil {
			return nil, err
		}
		in.remember(item.Item)
	}
	return in, nil
}

func (in *Intake) remember(item dataset.Item) {
	id := strings.Clone(item.ID)
	in.ids[id], in.alike[in.reader.Likeness(item)] = true, id
}

// Has reports whether an item of the draft, or a staged one, has the id.
func (in *Intake) Has(id string) bool { return in.ids[id] }

// Full reports whether the batch has no room for more.
func (in *Intake) Full() bool { return len(in.Items) >= dataset.MaxStaged || in.bytes >= maxBatchBytes }

// Make gives fields an id and a provenance, and validates them. A table's key keeps a value that it has.
func (in *Intake) Make(id string, fields jsonval.Object, provenance dataset.Provenance) (dataset.Staged, []fault.Problem) {
	item, fields := dataset.Item{ID: id}, slices.Clone(fields)
	switch layout := in.Dataset.Layout; {
	case layout.Schema != dataset.Table:
		fields = slices.Insert(fields.Without("scenario_id"), 0, jsonval.Member{Name: "scenario_id", Value: jsonval.Quote(id)})
		if metadata, ok := jsonval.Members(fields.Get("metadata")); ok || jsonval.Absent(fields.Get("metadata")) {
			fields = fields.Set("metadata", metadata.Set("origin", jsonval.Encode(provenance.Origin)).JSON())
		}
	case layout.Key != "":
		if item.ID = ""; jsonval.Absent(fields.Get(layout.Key)) {
			fields = fields.Set(layout.Key, jsonval.Quote(id))
		}
	}
	item.Data = fields.Set(describe.ProvenanceKey, jsonval.Encode(provenance)).JSON()
	item, problems := in.validator.Check(item)
	if len(problems) > 0 {
		return dataset.Staged{}, problems
	}
	return dataset.Staged{Item: item, Summary: in.reader.Summary(item), Provenance: provenance}, nil
}

// Alike returns the id of an item that says the same to the agent, or "".
func (in *Intake) Alike(item dataset.Staged) string { return in.alike[in.reader.Likeness(item.Item)] }

// Add puts an item from Make in the batch.
func (in *Intake) Add(item dataset.Staged) {
	in.remember(item.Item)
	in.Items, in.bytes = append(in.Items, item), in.bytes+len(item.Data)
}

// Commit stages the items, unless Report.DryRun is set, and commits with along with them.
func (in *Intake) Commit(ctx context.Context, with ...store.Write) (dataset.Staging, error) {
	report, s, now := in.Report, in.service, in.service.Catalog.Now().UTC()
	report.Count, report.Preview = len(in.Items), []dataset.Staged{}
	if !report.DryRun && len(in.Items) > 0 {
		report.Batch = strings.Replace(now.Format("20060102-150405.000-"), ".", "", 1) + store.NewID()[:4]
	}
	size := 0
	for i := range in.Items {
		item := &in.Items[i]
		item.Batch, item.Author, item.CreatedAt = report.Batch, string(access.From(ctx)), now
		if size += len(item.Data); i == 0 || i < previewItems && size < previewBytes {
			report.Preview = append(report.Preview, *item)
		}
	}
	if report.Batch == "" {
		return report, nil
	}
	object, err := store.PutObject(ctx, s.Store, Folder(in.Dataset.UID), in.Items)
	if err != nil {
		return report, err
	}
	record := store.Put(key(in.Dataset.UID, batchPrefix+report.Batch), "", batch{ID: report.Batch, Items: object, Count: len(in.Items)})
	return report, s.Store.Commit(ctx, append([]store.Write{record}, with...)...)
}
