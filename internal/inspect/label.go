package inspect

import (
	"strings"

	"github.com/sennit-go/sennit/internal/base/safe"
)

// What a Label holds at most.
const (
	MostRoleBytes = 32
	MostNameBytes = 96
)

// A Label is what a program calls a node, such as the role "worker" with the name "7". Either may be empty.
// It is for people: nothing checks it, and two nodes may have the same.
type Label struct {
	Role string `json:"role"`
	Name string `json:"name"`
}

// Fit makes the label short and printable. It keeps no reference to a longer text.
func (l Label) Fit() Label {
	return Label{shorten(l.Role, MostRoleBytes), shorten(l.Name, MostNameBytes)}
}

// Text is empty for a node that has no label.
func (l Label) Text() string { return strings.TrimSpace(l.Role + " " + l.Name) }

// shorten cuts out the middle, since names that are made by a program often differ only at the end.
func shorten(text string, mostBytes int) string {
	const gap = "..."
	if len(text) > mostBytes {
		half := (mostBytes - len(gap)) / 2
		text = strings.ToValidUTF8(text[:half], "") + gap + strings.ToValidUTF8(text[len(text)-half:], "")
	}
	return strings.Clone(strings.TrimSpace(safe.Printable(text)))
}
