// Package text cuts text short for display, and finds the name that a person probably meant.
package text

// Clip returns the first so many characters of text, with an ellipsis if there were more.
func Clip(text string, characters int) string {
	for at := range text {
		if characters--; characters < 0 {
			return text[:at] + "…"
		}
	}
	return text
}
