package agentcore

import (
	"cmp"
	"maps"
	"net/http"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/store"
)

const (
	predefinedType = "AGENTCORE_EVALUATION_PREDEFINED_V1"
	simulatedType  = "AGENTCORE_EVALUATION_SIMULATED_V1"
	thirdPartyType = "THIRD_PARTY_EVALUATION_V1"
	// typeTag marks a dataset of the third-party type, whose examples need no id of their own.
	typeTag = "agentcore:schemaType"
)

var schemas = map[string]dataset.Schema{
	"": dataset.Scenarios, predefinedType: dataset.Predefined, simulatedType: dataset.Simulated, thirdPartyType: dataset.Scenarios,
}

func schemaType(spec dataset.Spec) string {
	switch spec.Schema {
	case dataset.Predefined:
		return predefinedType
	case dataset.Simulated:
		return simulatedType
	}
	return spec.Tags[typeTag]
}

// receipt answers a write. Its status is the service's at that moment, though here the write is already complete.
type receipt struct {
	ids
	Status     string   `json:"status,omitempty"`
	Version    string   `json:"datasetVersion,omitempty"`
	CreatedAt  float64  `json:"createdAt,omitempty"`
	UpdatedAt  float64  `json:"updatedAt,omitempty"`
	Added      int      `json:"addedCount,omitempty"`
	Updated    int      `json:"updatedCount,omitempty"`
	Deleted    int      `json:"deletedCount,omitempty"`
	ExampleIDs []string `json:"exampleIds,omitempty"`
}

// updating is the receipt of a change to a dataset's examples or versions.
func (s *server) updating(d resource) receipt {
	return receipt{ids: d.ids, Status: "UPDATING", UpdatedAt: epoch(s.Now())}
}

type createRequest struct {
	tokened
	Name        string            `json:"datasetName"`
	Description string            `json:"description"`
	SchemaType  string            `json:"schemaType"`
	KMSKey      string            `json:"kmsKeyArn"`
	Tags        map[string]string `json:"tags"`
	Source      *source           `json:"source"`
}

func (in createRequest) spec() (dataset.Spec, error) {
	schema, known := schemas[in.SchemaType]
	spec := dataset.Spec{Description: in.Description, Tags: map[string]string{}, Layout: dataset.Layout{Schema: schema}}
	maps.Copy(spec.Tags, in.Tags)
	switch {
	case !IsName(in.Name):
		return spec, invalid("datasetName", "must start with a letter, then have up to 47 letters, digits or _")
	case !known:
		return spec, invalid("schemaType", "must be %s, %s or %s, or be left out", predefinedType, simulatedType, thirdPartyType)
	case in.KMSKey != "":
		return spec, invalid("kmsKeyArn", "cannot be honoured, as evalgate has no key for each dataset; leave it out")
	case in.SchemaType == thirdPartyType:
		spec.Tags[typeTag] = thirdPartyType
	}
	return spec, cmp.Or(checkDescription(in.Description), checkTags(nil, in.Tags))
}

func (s *server) createDataset(r *http.Request, in createRequest) (receipt, error) {
	key, badToken := in.key()
	spec, err := in.spec()
	if err = cmp.Or(err, badToken); err != nil {
		return receipt{}, err
	}
	var items []dataset.Item
	if in.Source != nil {
		// Checked before the dataset exists, so that a bad example leaves nothing behind.
		if items, err = s.newItems(r.Context(), spec, *in.Source, in.ClientToken); err != nil {
			return receipt{}, err
		}
	}
	d, err := s.Client.CreateDataset(r.Context(), in.Name, spec, key)
	if err != nil {
		return receipt{}, err
	}
	if len(items) > 0 {
		err = s.write(r.Context(), d.Name, dataset.Append, items, tokened{store.Sum([]byte(d.UID + in.ClientToken))})
		if code := fault.CodeOf(err); code == fault.Unavailable || code == fault.Internal {
			err = fault.New(code, "the dataset was created, but may lack its examples; repeat the request with the same clientToken (%w)", err)
		}
	}
	return receipt{ids: resourceOf(r, d).ids, Status: "CREATING", CreatedAt: epoch(d.CreatedAt)}, err
}

// contents is what a dataset's summary and a version's have in common.
type contents struct {
	ExampleCount int          `json:"exampleCount"`
	ByField      *fieldCounts `json:"exampleCountByField,omitempty"`
	CreatedAt    float64      `json:"createdAt"`
}

type summary struct {
	ids
	contents
	Name        string  `json:"datasetName"`
	Description string  `json:"description,omitempty"`
	Status      string  `json:"status"`
	DraftStatus string  `json:"draftStatus,omitempty"`
	SchemaType  string  `json:"schemaType,omitempty"`
	UpdatedAt   float64 `json:"updatedAt"`
}

func (d resource) summary(counts *census) summary {
	draftStatus := "UNMODIFIED"
	if d.Modified {
		draftStatus = "MODIFIED"
	}
	return summary{
		ids: d.ids, contents: contents{d.Items, counts.byField(), epoch(d.CreatedAt)}, Name: d.Name, Description: d.Description,
		Status: "ACTIVE", DraftStatus: draftStatus, SchemaType: schemaType(d.Spec), UpdatedAt: epoch(d.UpdatedAt),
	}
}

// draft describes the draft as a version.
func (d resource) draft() dataset.Version {
	return dataset.Version{Dataset: d.Name, Contents: d.Contents}
}

type description struct {
	summary
	Version     string            `json:"datasetVersion"`
	Tags        map[string]string `json:"tags,omitempty"`
	DownloadURL string            `json:"downloadUrl"`
	ExpiresAt   float64           `json:"downloadUrlExpiresAt"`
}

func (s *server) getDataset(r *http.Request, d resource, _ struct{}) (description, error) {
	v := d.draft()
	ref, err := d.ref(r.URL.Query().Get("datasetVersion"))
	if err == nil && ref.Version != dataset.Draft {
		v, err = s.Client.Version(r.Context(), ref)
	}
	if err != nil {
		return description{}, err
	}
	counts, err := s.census(r.Context(), v, false)
	out := description{summary: d.summary(counts), Version: versionName(v), Tags: d.tags()}
	if out.ExampleCount = v.Items; v.Number > 0 {
		out.DraftStatus = ""
	}
	expires := s.Now().Add(downloadLife)
	out.DownloadURL, out.ExpiresAt = s.downloadURL(r, ticket{d.ids.ID, out.Version, expires}), epoch(expires)
	return out, err
}

type updateRequest struct {
	tokened
	Description *string `json:"description"`
}

func (s *server) updateDataset(r *http.Request, d resource, in updateRequest) (receipt, error) {
	key, err := in.key()
	if err == nil && in.Description != nil {
		err = checkDescription(*in.Description)
	}
	if err != nil {
		return receipt{}, err
	}
	updated, err := s.Client.UpdateDataset(r.Context(), d.Name, dataset.Update{Description: in.Description}, key)
	return receipt{ids: d.ids, UpdatedAt: epoch(updated.UpdatedAt)}, err
}

func (s *server) deleteDataset(r *http.Request, d resource, _ struct{}) (receipt, error) {
	out := s.updating(d)
	if !r.URL.Query().Has("datasetVersion") {
		out.Status, out.Version = "DELETING", Draft
		_, err := s.Client.DeleteDataset(r.Context(), d.Name)
		return out, err
	}
	if out.Version = r.URL.Query().Get("datasetVersion"); !isNumber(out.Version) {
		return out, invalid("datasetVersion", "must be a version's number; leave it out to delete the whole dataset")
	}
	_, err := s.Client.DeleteVersion(r.Context(), dataset.Ref{Name: d.Name, Version: out.Version})
	return out, err
}

func (s *server) createVersion(r *http.Request, d resource, in tokened) (receipt, error) {
	key, err := in.key()
	if err != nil {
		return receipt{}, err
	}
	v, err := s.Client.Publish(r.Context(), d.Name, dataset.Publication{}, key)
	return receipt{ids: d.ids, Status: "UPDATING", Version: versionName(v), CreatedAt: epoch(v.CreatedAt)}, err
}
