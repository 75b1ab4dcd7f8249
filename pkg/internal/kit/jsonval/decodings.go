package jsonval

import (
	"regexp"
	"strings"
	"sync"
)

// escapes matches a run of JSON's escapes, which keeps a surrogate pair together.
var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))+`) })

// Decodings returns a text as it was sent, and then with each layer of JSON's escapes undone. They are undone in place,
// so JSON inside prose, a code fence or another JSON string is read too.
func Decodings(sent string) []string {
	const mostLayers = 16 // each doubles the backslashes before a quote
	all := []string{sent}
	for last := sent; len(all) <= mostLayers; {
		next := last
		if whole := strings.TrimSpace(last); isString(whole) {
			next = Text([]byte(whole))
		} else if strings.Contains(last, `\`) {
			next = escapes().ReplaceAllStringFunc(last, func(run string) string { return Text([]byte(`"` + run + `"`)) })
		}
		if next == last {
			break
		}
		all, last = append(all, next), next
	}
	return all
}

func isString(text string) bool {
	if !strings.HasPrefix(text, `"`) {
		return false
	}
	_, err := Compact([]byte(text))
	return err == nil
}
