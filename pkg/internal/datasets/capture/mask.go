package capture

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"evalgate/pkg/dataset"
	"evalgate/pkg/fault"
	"evalgate/pkg/internal/kit/jsonval"
	"evalgate/pkg/internal/kit/pii"
	"evalgate/pkg/internal/store"
	"evalgate/pkg/internal/trace"
)

// masker replaces personal data with placeholders such as [EMAIL_kqzvhbtm]. A value has the same one wherever
// it occurs in a dataset. The hash is keyed, since an unkeyed one of a phone number is undone by trying them all.
// A nil masker masks nothing.
type masker struct {
	secret []byte
	custom *regexp.Regexp
	// kinds has the kind of each placeholder that was given out.
	kinds map[string]string
	// met, unless nil, gets the placeholder of each value that is masked.
	met map[string]string
	// namesAreText masks ids and keys as text is, unless they are hexadecimal.
	namesAreText bool
}

func (s *Service) newMasker(ctx context.Context, uid string, options dataset.Capture) (*masker, error) {
	if options.Unmasked {
		if len(options.Mask) > 0 {
			return nil, fault.New(fault.Invalid, "masking is off, yet there are patterns to mask; drop one or the other")
		}
		return nil, nil
	}
	m := &masker{kinds: map[string]string{}}
	var patterns []string
	for _, pattern := range options.Mask {
		if _, err := regexp.Compile(pattern); err != nil {
			return nil, fault.New(fault.Invalid, "the pattern to mask %q is not a regular expression: %w", pattern, err)
		}
		patterns = append(patterns, "(?:"+pattern+")")
	}
	if patterns != nil {
		var err error
		if m.custom, err = regexp.Compile(strings.Join(patterns, "|")); err != nil {
			return nil, fault.New(fault.Invalid, "the patterns to mask cannot be used together: %w", err)
		}
	}
	for {
		doc, err := store.GetOrZero[string](ctx, s.Store, store.Key{Table: store.Drafts, Partition: uid, Sort: "mask-secret"})
		if err == nil && doc.Tag == "" {
			doc.Value = rand.Text()
			err = s.Store.Commit(ctx, doc.Put())
		}
		if !errors.Is(err, store.ErrConflict) {
			m.secret = []byte(doc.Value)
			return m, err
		}
	}
}

// placeholder has no digits, so that no later pattern takes part of it for a number.
func (m *masker) placeholder(kind, value string) string {
	value = strings.ToLower(value)
	if kind == "phone" {
		value = strings.NewReplacer(" ", "", "-", "", ".", "", "(", "", ")", "").Replace(value)
	}
	mac := hmac.New(sha256.New, m.secret)
	mac.Write([]byte(value))
	letters := mac.Sum(nil)[:8]
	for i := range letters {
		letters[i] = 'a' + letters[i]%26
	}
	placeholder := fmt.Sprintf("[%s_%s]", strings.ToUpper(kind), letters)
	m.kinds[placeholder] = kind
	if m.met != nil {
		m.met[value] = placeholder
	}
	return placeholder
}

func (m *masker) text(text string) string {
	if m == nil {
		return text
	}
	text = m.own(pii.Replace(text, m.placeholder))
	// Escapes can hide a value in JSON that prose quotes. Such a text is kept as it reads without them.
	for _, decoded := range jsonval.Decodings(text)[1:] {
		if masked := m.own(pii.Replace(decoded, m.placeholder)); masked != decoded {
			return m.text(masked)
		}
	}
	return text
}

// prose masks a reply, which may be JSON.
func (m *masker) prose(text string) string { return jsonval.Text(m.value(jsonval.Quote(text), 0)) }

// own applies the user's patterns between the placeholders that text already has.
func (m *masker) own(text string) string {
	if m.custom == nil {
		return text
	}
	return betweenPlaceholders(text, func(plain string) string {
		return m.custom.ReplaceAllStringFunc(plain, func(match string) string {
			if match == "" {
				return ""
			}
			return m.placeholder("masked", match)
		})
	})
}

func betweenPlaceholders(text string, change func(plain string) string) string {
	var out strings.Builder
	start := 0
	for _, at := range pii.Placeholders().FindAllStringIndex(text, -1) {
		out.WriteString(change(text[start:at[0]]) + text[at[0]:at[1]])
		start = at[1]
	}
	return out.String() + change(text[start:])
}

var hexadecimalID = regexp.MustCompile(`^[0-9a-fA-F-]{32,}$`)

// name masks an id only if it holds an e-mail address, since digits in an id are not a card or a phone.
func (m *masker) name(id string) string {
	if strings.Contains(id, "@") || m != nil && m.namesAreText && !hexadecimalID.MatchString(id) {
		return m.text(id)
	}
	return id
}

// value masks every string and number, and keys as names. What has nothing to mask keeps its bytes.
func (m *masker) value(raw json.RawMessage, depth int) json.RawMessage {
	if m == nil || depth > 2*jsonval.MaxDepth { // validation refuses it
		return raw
	}
	switch jsonval.Kind(raw) {
	case '{':
		members, _ := jsonval.Members(raw)
		for i, member := range members {
			members[i] = jsonval.Member{Name: m.name(member.Name), Value: m.value(member.Value, depth+1)}
		}
		return members.JSON()
	case '[':
		elements, _ := jsonval.Elements(raw)
		for i, element := range elements {
			elements[i] = m.value(element, depth+1)
		}
		return jsonval.Array(elements)
	case '"', '0':
		// Escapes hide a value in JSON that a string holds, and a masked number there needs quotes.
		if inner := trace.Expand(raw); jsonval.Kind(inner) != jsonval.Kind(raw) {
			if masked := m.value(inner, 0); !bytes.Equal(masked, inner) {
				return jsonval.Quote(string(masked))
			}
			return raw
		}
		if text := jsonval.Text(raw); text != "" {
			if masked := m.text(text); masked != text {
				return jsonval.Quote(masked)
			}
		}
	}
	return raw
}

// count returns how many distinct values of each kind the items had.
func (m *masker) count(items []dataset.Staged) map[string]int {
	if m == nil {
		return nil
	}
	counts, seen := map[string]int{}, map[string]bool{}
	for _, item := range items {
		for _, placeholder := range pii.Placeholders().FindAllString(string(item.Data), -1) {
			if kind := m.kinds[placeholder]; kind != "" && !seen[placeholder] {
				seen[placeholder] = true
				counts[kind]++
			}
		}
	}
	return counts
}
