package check

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"evalgate/pkg/dataset"
	"evalgate/pkg/internal/kit/pii"
	"evalgate/pkg/internal/runs/evaluator"
)

// Shorter values turn up by chance. Longer ones are known by their start.
const minPrivateBytes, maxPrivateBytes = 3, 100

// index finds the values that belong to single scenarios.
type index struct{ *evaluator.Private }

func indexOf(survey *evaluator.Survey, name string) index {
	if survey == nil || survey.Private[name] == nil {
		return index{&evaluator.Private{Owners: map[string]string{}}}
	}
	return index{survey.Private[name]}
}

// Survey implements evaluator.Surveyor.
func (c *personal) Survey(s dataset.Scenario, survey *evaluator.Survey) {
	if !c.findsLeaks {
		return
	}
	private := indexOf(survey, c.Name)
	if survey.Private == nil {
		survey.Private = map[string]*evaluator.Private{}
	}
	survey.Private[c.Name] = private.Private
	for _, value := range c.declared(s) {
		if private.add(value, s.ID) {
			private.Declared++
		}
	}
	for _, value := range detect(strings.Join(toldBy(s), "\n")) {
		private.add(value, s.ID)
	}
}

func (p index) add(value, owner string) bool {
	squeezed, ends := squeeze(value)
	if i, _ := slices.BinarySearch(ends, maxPrivateBytes); i < len(ends) {
		squeezed = squeezed[:ends[i]]
	}
	if len(squeezed) < minPrivateBytes {
		return false
	}
	if key := fingerprint(squeezed); p.Owners[key] == "" {
		p.Owners[key] = owner
	}
	if i, found := slices.BinarySearch(p.Lengths, len(squeezed)); !found {
		p.Lengths = slices.Insert(p.Lengths, i, len(squeezed))
	}
	return true
}

// leaks describes the other scenarios' values in a reply, leaving out any that this scenario has too.
func (c *check) leaks(private index, on evaluator.Subject, turn int) []string {
	if len(private.Owners) == 0 {
		return nil
	}
	own := append(toldBy(on.Scenario), c.declared(on.Scenario)...)
	for _, t := range on.Scenario.Turns {
		own = append(own, t.Expected)
	}
	for _, t := range on.Transcript.Turns[:turn+1] {
		own = append(own, textsOf(t.Input)...)
	}
	allowed := map[string]bool{}
	private.search(strings.Join(own, "\n"), func(value, _ string) { allowed[value] = true })

	var found []string
	private.search(on.Transcript.Turns[turn].Output, func(value, owner string) {
		if !allowed[value] {
			allowed[value] = true // report it once
			found = append(found, fmt.Sprintf("a value from scenario %q (%s)", owner, masked(value)))
		}
	})
	return found
}

// search finds the indexed values that are a run of whole words in text, or personal data that it holds.
func (p index) search(text string, found func(value, owner string)) {
	try := func(value string) {
		if _, possible := slices.BinarySearch(p.Lengths, len(value)); possible {
			if owner := p.Owners[fingerprint(value)]; owner != "" {
				found(value, owner)
			}
		}
	}
	squeezed, ends := squeeze(text)
	start := 0
	for i, next := range ends {
		for _, end := range ends[i:] {
			if try(squeezed[start:end]); end-start >= maxPrivateBytes {
				break
			}
		}
		start = next
	}
	for _, value := range detect(text) {
		squeezed, _ := squeeze(value)
		try(squeezed)
	}
}

// toldBy returns what a scenario's user says or knows.
func toldBy(s dataset.Scenario) []string {
	var texts []string
	for _, turn := range s.Turns {
		texts = append(texts, textsOf(turn.Input)...)
	}
	if s.Actor != nil {
		texts = append(texts, s.Actor.Context, s.Actor.Goal, s.Actor.KnownInfo)
	}
	return texts
}

// detect returns the personal data of every kind in text.
func detect(text string) []string {
	if !strings.ContainsAny(text, "@0123456789") {
		return nil
	}
	var values []string
	for _, d := range pii.Detectors() {
		for _, value := range d.Find(text) {
			values = append(values, strings.TrimPrefix(value, "+1")) // North American numbers are written both ways
		}
	}
	return values
}

// squeeze keeps only text's letters and digits, in lower case, so that "AC-1042" and "ac 1042" are one value.
// ends has the offset at which each word stops. In scripts without spaces, each character is a word.
func squeeze(text string) (squeezed string, ends []int) {
	var out strings.Builder
	endWord := func() {
		if out.Len() > 0 && (ends == nil || ends[len(ends)-1] < out.Len()) {
			ends = append(ends, out.Len())
		}
	}
	for _, r := range text {
		switch {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai):
			endWord()
			out.WriteRune(r)
			endWord()
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			out.WriteRune(unicode.ToLower(r))
		default:
			endWord()
		}
	}
	endWord()
	return out.String(), ends
}

func fingerprint(value string) string {
	sum := sha256.Sum256([]byte(value))
	return base64.RawStdEncoding.EncodeToString(sum[:12])
}
