package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
)

// settings is what describes a dataset. Its JSON names are those of the form's controls.
type settings struct {
	Title       string            `json:"title"`
	Description string            `json:"description"`
	Tags        map[string]string `json:"tags,omitempty"`
}

func settingsOf(d dataset.Dataset) settings { return settings{d.Title, d.Description, d.Tags} }

// document has an object of tags even when there is none, so that they merge one by one.
func (s settings) document() json.RawMessage {
	if len(s.Tags) == 0 {
		return at("tags").put(jsonval.Encode(s), []byte("{}"))
	}
	return jsonval.Encode(s)
}

// tagLines writes tags one to a line, as the settings form takes them.
func tagLines(tags map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tags[key] != "" {
			key += "=" + tags[key]
		}
		lines = append(lines, key)
	}
	return strings.Join(lines, "\n")
}

func showSettings(v *visit) error {
	if err := v.load(); err != nil {
		return err
	}
	log, _, err := take(v.client.Log(v.ctx, v.Name), 0, pageSize)
	if err != nil {
		return err
	}
	return v.render("settings", "settings", "Settings", struct {
		Seen, Tags string
		Log        []dataset.LogEntry
	}{v.Typed("seen", string(jsonval.Encode(settingsOf(v.Dataset)))), tagLines(v.Dataset.Tags), log})
}

func (v *visit) typedSettings(seen settings) settings {
	typed := settings{
		Title:       *cmp.Or(v.edited("title", seen.Title), &seen.Title),
		Description: *cmp.Or(v.edited("description", seen.Description), &seen.Description),
		Tags:        seen.Tags,
	}
	if lines := v.edited("tags", tagLines(seen.Tags)); lines != nil {
		typed.Tags = map[string]string{}
		for line := range strings.Lines(*lines) {
			if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(line) != "" {
				typed.Tags[strings.TrimSpace(key)] = strings.TrimSpace(value)
			}
		}
	}
	return typed
}

// saveSettings merges what was typed with what others changed since the form was drawn, and asks if the two clash.
// It needs no key to act once: a form that is sent again merges to what is stored.
func saveSettings(v *visit) error {
	const tries = 5
	var seen settings
	if err := v.hidden("seen", &seen); err != nil {
		return err
	}
	var err error
	for range tries {
		var clashed bool
		if clashed, err = v.mergeSettings(seen); clashed || fault.CodeOf(err) != fault.Conflict {
			break
		}
	}
	return v.finish(err, link(v.Base()+"/settings", "done", "saved"), showSettings)
}

// mergeSettings gives a conflict without a clash if the settings changed again between reading and writing them.
func (v *visit) mergeSettings(seen settings) (clashed bool, _ error) {
	if err := v.load(); err != nil {
		return false, err
	}
	var merged settings
	now := settingsOf(v.Dataset)
	document, clashes := merge(seen.document(), v.typedSettings(seen).document(), now.document())
	if err := json.Unmarshal(document, &merged); err != nil {
		return false, err
	}
	if len(clashes) > 0 {
		return true, v.askAboutSettings(now, merged, clashes)
	}
	if bytes.Equal(merged.document(), now.document()) {
		return false, nil
	}
	_, err := v.client.UpdateDataset(v.ctx, v.Name, now.updateTo(merged))
	if fault.CodeOf(err) == fault.Invalid {
		for control, alone := range map[string]dataset.Spec{
			"title": {Title: merged.Title}, "description": {Description: merged.Description}, "tags": {Tags: merged.Tags},
		} {
			alone.Schema = dataset.Scenarios
			_ = v.blame(control, alone.Validate()) // err says the same
		}
	}
	return false, err
}

func (v *visit) askAboutSettings(now, merged settings, clashes []clash) error {
	for _, c := range clashes {
		if c.Mine == nil { // only a tag can be removed
			delete(merged.Tags, c.Place[len(c.Place)-1].Key)
		}
	}
	v.Form.Set("seen", string(jsonval.Encode(now)))
	v.Form.Set("title", merged.Title)
	v.Form.Set("description", merged.Description)
	v.Form.Set("tags", tagLines(merged.Tags))
	theirs := map[string]string{"title": now.Title, "description": now.Description, "tags": tagLines(now.Tags)}
	for _, c := range clashes {
		control := c.Place[0].Key
		v.Wrong[control] = "Their " + control + ": " + cmp.Or(theirs[control], "none")
	}
	return fault.New(fault.Conflict, "someone changed the same settings meanwhile, so yours were not saved; "+
		"theirs are shown beside yours, which replace them if you save again")
}

// updateTo returns the update that makes s into other, and fails if the dataset no longer has s.
func (s settings) updateTo(other settings) dataset.Update {
	update := dataset.Update{Seen: &dataset.Spec{Title: s.Title, Description: s.Description, Tags: s.Tags}, SetTags: map[string]string{}}
	if other.Title != s.Title {
		update.Title = &other.Title
	}
	if other.Description != s.Description {
		update.Description = &other.Description
	}
	for key, value := range other.Tags {
		if old, had := s.Tags[key]; !had || old != value {
			update.SetTags[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		if _, kept := other.Tags[key]; !kept {
			update.RemoveTags = append(update.RemoveTags, key)
		}
	}
	return update
}

func deleteDataset(v *visit) error {
	if v.word("confirm") != v.Name {
		err := fault.New(fault.Invalid, "nothing was deleted; type the dataset's name, %s, to confirm", v.Name)
		return v.finish(v.blame("confirm", err), "", showSettings)
	}
	_, err := v.client.DeleteDataset(v.ctx, v.Name, v.once("delete"))
	return v.finish(err, link(v.Root()+"/", "done", "deleted"), showSettings)
}
