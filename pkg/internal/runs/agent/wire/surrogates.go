package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
)

// JavaScript cuts strings in UTF-16 units, so a streamed emoji can end one event's string as half a character
// and start the next one's as the other half.
var (
	endsInHalf   = regexp.MustCompile(`([^\\](?:\\\\)*)(\\u[dD][89abAB][[:xdigit:]]{2})"`)
	startsInHalf = regexp.MustCompile(`((?:^|[^\\])")(\\u[dD][c-fC-F][[:xdigit:]]{2})`)
)

var errHalfCharacter = errors.New("an event ends in half of a character, which no later one completes; have the agent cut its text between characters")

// halfCharacter is the escape of a first half that awaits its second, or empty.
type halfCharacter string

// mend moves a first half from the end of a JSON string to the start of the string that has its second.
func (h *halfCharacter) mend(data []byte) ([]byte, error) {
	hasSurrogate := bytes.Contains(data, []byte(`\ud`)) || bytes.Contains(data, []byte(`\uD`))
	if !hasSurrogate || !json.Valid(data) {
		return data, nil
	}
	if *h != "" && startsInHalf.Match(data) {
		data, *h = startsInHalf.ReplaceAll(data, []byte("${1}"+*h+"${2}")), ""
	}
	found := endsInHalf.FindSubmatch(data)
	if found == nil {
		return data, nil
	}
	if *h != "" {
		return nil, errHalfCharacter
	}
	*h = halfCharacter(found[2])
	return endsInHalf.ReplaceAll(data, []byte(`${1}"`)), nil
}
