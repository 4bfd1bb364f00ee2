package launch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/boot/door"
)

// announce tells the user how to add ranks to the job.
func (l *launcher) announce() {
	words := slices.Concat([]string{"sennit", "run", "--join", door.Address(l.root.addr), "-n", "1"}, l.job.JoinArgs)
	for i, word := range words {
		words[i] = quote(word)
	}
	l.say("the job admits newcomers at %s\nTo add a rank, run this on any host that has the same secret:\n  %s",
		door.Address(l.root.addr), strings.Join(words, " "))
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// quote gives a word as a shell must be given it, on one line that is safe to show.
func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case safe.Printable(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	text := []byte("$'")
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || strings.IndexByte(`'\!`, b) >= 0 {
			text = fmt.Appendf(text, `\%03o`, b)
		} else {
			text = append(text, b)
		}
	}
	return string(text) + "'"
}
