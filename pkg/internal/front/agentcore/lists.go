package agentcore

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/jsonval"
)

// maxSummaries bounds a page of datasets or versions.
const maxSummaries = 100

// listRequest is the body of a second-generation list, which is a POST. The first generation's GET has it in the query.
type listRequest struct {
	MaxResults *int   `json:"maxResults"`
	NextToken  string `json:"nextToken"`
	Version    string `json:"datasetVersion"`
	Filter     filter `json:"filter"`
}

// cursor is a nextToken: the list that it belongs to, and the place in that.
type cursor struct {
	List    string `json:"l"`
	Name    string `json:"n,omitempty"`
	Number  int    `json:"b,omitempty"`
	Version string `json:"v,omitempty"`
	Items   string `json:"i,omitempty"`
}

func (c cursor) token() string { return base64.RawURLEncoding.EncodeToString(jsonval.Encode(c)) }

// start checks a request for a list, and returns where its page starts and how long that may be.
func (in *listRequest) start(r *http.Request, list string, most int) (at cursor, limit int, _ error) {
	if query := r.URL.Query(); r.Method != http.MethodPost {
		in.NextToken, in.Version = query.Get("nextToken"), query.Get("datasetVersion")
		if query.Has("maxResults") {
			n, _ := strconv.Atoi(query.Get("maxResults")) // refused below as out of range
			in.MaxResults = &n
		}
	}
	if limit = most; in.MaxResults != nil {
		limit = *in.MaxResults
	}
	if limit < 1 || limit > most {
		return at, 0, invalid("maxResults", "must be a number from 1 to %d", most)
	}
	if in.NextToken != "" {
		text, err := base64.RawURLEncoding.DecodeString(in.NextToken)
		if err != nil || json.Unmarshal(text, &at) != nil || at.List != list {
			return at, 0, invalid("nextToken", "is not from this list; start again from the first page")
		}
	}
	at.List = list
	return at, limit, in.Filter.check()
}

type datasetPage struct {
	Datasets  []summary `json:"datasets"`
	NextToken string    `json:"nextToken,omitempty"`
}

func (s *server) listDatasets(r *http.Request, in listRequest) (datasetPage, error) {
	page := datasetPage{Datasets: []summary{}}
	at, limit, err := in.start(r, "datasets", maxSummaries)
	if err != nil {
		return page, err
	}
	for stored, err := range s.Client.Datasets(r.Context()) {
		if err != nil {
			return page, err
		}
		if stored.Name <= at.Name || stored.Schema == dataset.Table {
			continue
		}
		d := resourceOf(r, stored)
		counts, err := s.census(r.Context(), d.draft(), len(in.Filter.Counts) > 0)
		switch {
		case err != nil:
			return page, err
		case !in.Filter.admitsCounts(counts):
		case len(page.Datasets) == limit:
			page.NextToken = at.token()
			return page, nil
		default:
			page.Datasets, at.Name = append(page.Datasets, d.summary(counts)), d.Name
		}
	}
	return page, nil
}

type versionSummary struct {
	Version string `json:"datasetVersion"`
	contents
}

type versionPage struct {
	Versions  []versionSummary `json:"versions"`
	NextToken string           `json:"nextToken,omitempty"`
}

func (s *server) listVersions(r *http.Request, d resource, in listRequest) (versionPage, error) {
	page := versionPage{Versions: []versionSummary{}}
	at, limit, err := in.start(r, d.ids.ID+"/versions", maxSummaries)
	if err != nil {
		return page, err
	}
	for v, err := range s.Client.Versions(r.Context(), d.Name) {
		if err != nil {
			return page, err
		}
		if at.Number > 0 && v.Number >= at.Number {
			continue
		}
		counts, err := s.census(r.Context(), v, len(in.Filter.Counts) > 0)
		switch {
		case err != nil:
			return page, err
		case !in.Filter.admitsCounts(counts):
		case len(page.Versions) == limit:
			page.NextToken = at.token()
			return page, nil
		default:
			page.Versions = append(page.Versions, versionSummary{versionName(v), contents{v.Items, counts.byField(), epoch(v.CreatedAt)}})
			at.Number = v.Number
		}
	}
	return page, nil
}

type examplePage struct {
	ids
	Version   string            `json:"datasetVersion"`
	Examples  []json.RawMessage `json:"examples"`
	NextToken string            `json:"nextToken,omitempty"`
}

func (s *server) listExamples(r *http.Request, d resource, in listRequest) (examplePage, error) {
	page := examplePage{ids: d.ids, Examples: []json.RawMessage{}}
	at, limit, err := in.start(r, d.ids.ID+"/examples", MaxExamples)
	if err != nil {
		return page, err
	}
	// The first generation lets the token win.
	if r.Method == http.MethodPost && at.Version != "" && in.Version != "" && in.Version != at.Version {
		return page, invalid("datasetVersion", "is %.40s, but nextToken is for %s; leave it out", in.Version, at.Version)
	}
	ref, err := d.ref(in.Version)
	if err != nil {
		return page, err
	}
	for size := 0; len(page.Examples) < limit && size < MaxRequestBytes; {
		items, err := s.Client.ItemPage(r.Context(), ref, dataset.ItemQuery{Limit: limit - len(page.Examples), Token: at.Items})
		if err != nil {
			return page, err
		}
		for _, item := range items.Items {
			if in.Filter.admitsExample(item.Data) {
				page.Examples, size = append(page.Examples, example(item)), size+len(item.Data)
			}
		}
		page.Version = versionName(items.Version)
		if at.Version, at.Items = page.Version, items.Next; items.Next == "" {
			return page, nil
		}
	}
	page.NextToken = at.token()
	return page, nil
}
