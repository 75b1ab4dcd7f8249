package api

import (
	"strconv"
	"strings"

	"evalgate/pkg/internal/datasets/catalog"
	"evalgate/pkg/internal/store"
)

// These are embedded in operations' inputs. huma can fill them only if they are exported.

// OnDataset addresses a dataset.
type OnDataset struct {
	Project string `path:"project"`
	Dataset string `path:"dataset"`
}

func (p OnDataset) target() catalog.Target {
	return catalog.Target{Project: p.Project, Name: p.Dataset}
}

// Writing addresses a dataset to change it, or to start a job or a run on it.
type Writing struct {
	OnDataset
	IfMatch string `header:"If-Match" pattern:"^(\\*|\"?[1-9][0-9]{0,17}\"?)$" patternDescription:"a draft revision" doc:"Write only if the draft is at this revision"`
	Key     string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat with the same key returns the first result"`
}

func (p Writing) target() catalog.Target {
	t := p.OnDataset.target()
	t.IfMatch, _ = strconv.ParseInt(strings.Trim(p.IfMatch, `"`), 10, 64) // "" and "*" set no condition
	t.Key = p.Key
	return t
}

// OnVersion addresses a version or the draft.
type OnVersion struct {
	OnDataset
	Version string `query:"version" doc:"A number, a label, latest or draft (the default)"`
}

// Paged asks for one page.
type Paged struct {
	Limit int    `query:"limit" minimum:"0" maximum:"1000" doc:"100 by default. A page is also cut at 2 MB"`
	Token string `query:"token" doc:"The previous page's next"`
}

func (p Paged) paging() store.Paging { return store.Paging{Limit: p.Limit, Token: p.Token} }

// Listing asks for one page of something under a dataset.
type Listing struct {
	OnDataset
	Paged
}

// OnRun names a run of the dataset.
type OnRun struct {
	Run string `path:"run"`
}
