// Package safe makes text from outside, such as a peer's or a variable's, fit to show.
package safe

import (
	"slices"
	"strings"
	"unicode"
)

// Printable puts ? for each rune that could drive a terminal or forge a log's line, other than
// those to keep, and for each byte that is not UTF-8. The result is never longer.
func Printable(text string, keep ...rune) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) && r != unicode.ReplacementChar || slices.Contains(keep, r) {
			return r
		}
		return '?'
	}, text)
}

// Clip is Printable for at most the first mostBytes.
func Clip(text string, mostBytes int) string { return Printable(text[:min(len(text), mostBytes)]) }
