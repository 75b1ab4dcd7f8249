package secret

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"sync"

	"evalgate/pkg/internal/kit/jsonval"
)

// Mask hides the secrets that it has been told of, and can put them back. The zero value is ready, and it is safe for concurrent use.
type Mask struct {
	mu sync.RWMutex
	// known has the longest first, since one secret may contain another.
	known []known
}

type known struct {
	value, marker, fingerprint string
	// forms are the ways in which the value is written in text, JSON and addresses.
	forms []string
}

// Found maps each marker that was put in a text to a fingerprint of what it replaced.
type Found = map[string]string

// Add has a value replaced with [secret], or with [secret NAME] if it has a name. A short word such as "test" or "none" is
// a stand-in for a key, and is left alone: hiding it would garble replies.
func (m *Mask) Add(name, value string) {
	if len(value) < 4 || len(value) < 8 && !strings.ContainsAny(value, "0123456789") {
		return
	}
	quoted := string(jsonval.Quote(value))
	escaped := quoted[1 : len(quoted)-1]
	sum := sha256.Sum256([]byte(value))
	entry := known{
		value: value, marker: Hidden,
		fingerprint: hex.EncodeToString(sum[:2]), // enough to notice a change, and too short to confirm a guess
		forms:       slices.Compact([]string{escaped, value, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(value)}),
	}
	if name != "" {
		entry.marker = "[secret " + url.QueryEscape(name) + "]"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.ContainsFunc(m.known, func(k known) bool { return k.value == value }) {
		m.known = append(m.known, entry)
		slices.SortStableFunc(m.known, func(a, b known) int { return cmp.Compare(len(b.value), len(a.value)) })
	}
}

// AddAddress adds the keys in an address's query.
func (m *Mask) AddAddress(address string) {
	_, keys := InAddress(address)
	for name, key := range keys {
		if key != Hidden {
			m.Add(name, key)
		}
	}
}

// Empty reports that there is nothing to hide.
func (m *Mask) Empty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.known) == 0
}

// Hide replaces the secrets in text, and notes them in found.
func (m *Mask) Hide(text string, found Found) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, k := range m.known {
		for _, form := range k.forms {
			if strings.Contains(text, form) {
				text, found[k.marker] = strings.ReplaceAll(text, form, k.marker), k.fingerprint
			}
		}
	}
	return text
}

// HideInMessage is Hide for text that quotes excerpts, and so may hold the start of a secret before an ellipsis.
func (m *Mask) HideInMessage(text string) string {
	const ellipsis, shortest = "…", 4
	pieces := strings.Split(m.Hide(text, Found{}), ellipsis)
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i := range len(pieces) - 1 {
		for _, k := range m.known {
			for n := len(k.value); n >= shortest; n-- {
				if before, cut := strings.CutSuffix(pieces[i], k.value[:n]); cut {
					pieces[i] = before + k.marker
					break
				}
			}
		}
	}
	return strings.Join(pieces, ellipsis)
}

// Reveal undoes Hide. whole is false if a secret that was found is not among those known now.
func (m *Mask) Reveal(text string, found Found) (revealed string, whole bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	whole = true
	for marker, fingerprint := range found {
		i := slices.IndexFunc(m.known, func(k known) bool { return k.marker == marker && k.fingerprint == fingerprint })
		if i < 0 {
			whole = false
			continue
		}
		text = strings.ReplaceAll(text, marker, m.known[i].value)
	}
	return text, whole
}
