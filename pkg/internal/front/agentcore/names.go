package agentcore

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"evalgate/pkg/client"
	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
)

// Draft is the service's name for the version that can change.
const Draft = "DRAFT"

// MaxDescription is the service's limit, in characters.
const MaxDescription = 200

// suffixLength is how much of a dataset's UID follows its name in its id.
const suffixLength = 10

func pattern(expression string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	// IsName reports whether the service accepts a name for a dataset.
	IsName    = pattern(`^[a-zA-Z][a-zA-Z0-9_]{0,47}$`)
	isToken   = pattern(`^[a-zA-Z0-9][a-zA-Z0-9-]{31,254}[a-zA-Z0-9]$`)
	isNumber  = pattern(`^[0-9]+$`)
	isTagText = pattern(`^[a-zA-Z0-9\s._:/=+@-]*$`)
)

// IDOfARN returns the id in a dataset's ARN.
func IDOfARN(arn string) (string, bool) {
	_, id, ok := strings.Cut(arn, ":dataset/")
	return id, ok && strings.HasPrefix(arn, "arn:")
}

// ids opens most answers.
type ids struct {
	ARN string `json:"datasetArn"`
	ID  string `json:"datasetId"`
}

// resource is a dataset and the names that AgentCore's clients know it by.
type resource struct {
	dataset.Dataset
	ids ids
}

func resourceOf(r *http.Request, d dataset.Dataset) resource {
	_, region := Credential(r)
	id := d.Name + "-" + d.UID[:suffixLength]
	return resource{d, ids{fmt.Sprintf("arn:aws:bedrock-agentcore:%s:000000000000:dataset/%s", cmp.Or(region, "us-east-1"), id), id}}
}

// find takes a dataset's id or, as a convenience, its name. An id never comes to mean a later dataset of that name.
func (s *server) find(r *http.Request, id string) (resource, error) {
	names := []string{id}
	if cut := len(id) - suffixLength - 1; cut > 0 && id[cut] == '-' {
		names = []string{id[:cut], id}
	}
	for _, name := range names {
		if dataset.CheckName("dataset", name) != nil {
			continue
		}
		d, err := s.Client.Dataset(r.Context(), name)
		if fault.CodeOf(err) == fault.NotFound {
			continue
		}
		if err != nil {
			return resource{}, err
		}
		switch found := resourceOf(r, d); {
		case name != id && found.ids.ID != id:
		case d.Schema == dataset.Table:
			return resource{}, fault.New(fault.NotFound, "%q is a table, and AgentCore's operations reach only datasets of scenarios", name)
		default:
			return found, nil
		}
	}
	return resource{}, fault.New(fault.NotFound, "project %q has no dataset with the id %.120q; ListDatasets shows those it has", s.Client.Project(), id)
}

// ref reads a datasetVersion, which is the draft by default.
func (d resource) ref(version string) (dataset.Ref, error) {
	switch {
	case version == "" || version == Draft:
		return dataset.Ref{Name: d.Name, Version: dataset.Draft}, nil
	case !isNumber(version):
		return dataset.Ref{}, invalid("datasetVersion", "is %.40q; write DRAFT or a version's number", version)
	}
	return dataset.Ref{Name: d.Name, Version: version}, nil
}

func versionName(v dataset.Version) string {
	if v.Number == 0 {
		return Draft
	}
	return strconv.Itoa(v.Number)
}

// epoch is a time as the service writes it: seconds, to the millisecond.
func epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// tokened is the part of a request that makes a repeat harmless.
type tokened struct {
	ClientToken string `json:"clientToken"`
}

func (t tokened) key() (client.CallOption, error) {
	if t.ClientToken != "" && !isToken(t.ClientToken) {
		return nil, invalid("clientToken", "must have 33 to 256 letters, digits and inner hyphens, as a UUID has")
	}
	return client.IdempotencyKey(t.ClientToken), nil
}

func checkDescription(text string) error {
	if n := utf8.RuneCountInString(text); n > MaxDescription {
		return invalid("description", "has %d characters; shorten it to %d", n, MaxDescription)
	}
	return nil
}
