package agentcore

import (
	"maps"
	"net/http"

	"evalgate/pkg/dataset"
)

type tagSet struct {
	Tags map[string]string `json:"tags"`
}

// UsersTags returns a dataset's tags without the one that this package keeps for itself.
func UsersTags(spec dataset.Spec) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, spec.Tags)
	delete(tags, typeTag)
	return tags
}

func (d resource) tags() map[string]string { return UsersTags(d.Spec) }

// IsTag reports whether the service accepts a tag's characters.
func IsTag(key, value string) bool { return isTagText(key + value) }

func checkTags(present, added map[string]string) error {
	total := len(present)
	for key, value := range added {
		if !IsTag(key, value) || key == typeTag {
			return invalid("tags", "cannot hold %.200q: use letters, digits, spaces and . _ : / = + @ -, and any key but %s", key+"="+value, typeTag)
		}
		if _, replaced := present[key]; !replaced {
			total++
		}
	}
	if total > dataset.MaxTags {
		return overQuota("a dataset can have %d tags, not %d; remove some", dataset.MaxTags, total)
	}
	return nil
}

func (s *server) tag(r *http.Request, d resource, in tagSet) (none struct{}, err error) {
	if in.Tags == nil {
		return none, invalid("tags", "is required")
	}
	if err = checkTags(d.Tags, in.Tags); err == nil {
		_, err = s.Client.UpdateDataset(r.Context(), d.Name, dataset.Update{SetTags: in.Tags})
	}
	return none, err
}

func (s *server) untag(r *http.Request, d resource, none struct{}) (struct{}, error) {
	_, err := s.Client.UpdateDataset(r.Context(), d.Name, dataset.Update{RemoveTags: r.URL.Query()["tagKeys"]})
	return none, err
}

func (s *server) listTags(_ *http.Request, d resource, _ struct{}) (tagSet, error) {
	return tagSet{d.tags()}, nil
}
