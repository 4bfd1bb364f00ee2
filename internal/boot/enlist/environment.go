package enlist

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit/internal/boot/wireup"
)

// joinedVariable holds the ID of the process that joined, then a fingerprint of each launcher's
// variables as that process saw them, then pmiSpent if it used PMI.
const (
	joinedVariable = "SENNIT_JOINED"
	pmiSpent       = "pmi"
)

// An environment is a process's view of how it was started. An empty variable is an unset one.
type environment struct {
	get      func(name string) string
	set      func(name, value string)
	hostname func() (string, error)
	pid      int

	ancestors       iter.Seq[ancestor]
	inheritedSocket func(fd int) bool
}

func (e environment) text(name string) string { return strings.TrimSpace(e.get(name)) }

func (e environment) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return e.text(name) == "" })
}

func (e environment) number(name string, least, most int) (int, error) {
	if !e.has(name) {
		return 0, fmt.Errorf("%s is not set", name)
	}
	n, err := strconv.Atoi(e.text(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %.40q, but accepts a number from %d to %d", name, e.text(name), least, most)
	}
	return n, nil
}

func (e environment) rankAndSize(rankName, sizeName string) (rank, size int, err error) {
	if !e.has(sizeName) {
		return 0, 0, fmt.Errorf("%s is set, but %s is not set: set it to the number of ranks, or unset %[1]s if this is no rank", rankName, sizeName)
	}
	if size, err = e.number(sizeName, 1, wireup.MostRanks); err != nil {
		return 0, 0, fmt.Errorf("%s is set, but the job's size is not known: %w", rankName, err)
	}
	if rank, err = e.number(rankName, 0, size-1); err != nil {
		return 0, 0, fmt.Errorf("%w, as %s is %d", err, sizeName, size)
	}
	return rank, size, nil
}

func (e environment) equals(name string, n int) bool { return e.text(name) == strconv.Itoa(n) }

// values gives the variables' values as one text, which differs if any of them does.
func (e environment) values(names ...string) string {
	var text []byte
	for _, name := range names {
		text = strconv.AppendQuote(text, e.text(name))
	}
	return string(text)
}

func (e environment) timeout(given time.Duration) (time.Duration, error) {
	const name = "SENNIT_JOIN_TIMEOUT"
	switch {
	case given < 0:
		return 0, fmt.Errorf("the time-out for joining is %v, but must be positive", given)
	case given > 0:
		return given, nil
	case !e.has(name):
		return DefaultTimeout, nil
	}
	d, err := time.ParseDuration(e.text(name))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s is %.40q, but accepts a positive duration, such as 30s or 10m", name, e.text(name))
	}
	return d, nil
}

func (e environment) fingerprint(l launcher) string {
	sum := sha256.Sum256([]byte(l.name + e.values(l.rank, l.size) + e.values(l.identity...)))
	return fmt.Sprintf("%x", sum[:8])
}

// markJoined claims every launcher's variables, as launchers nest: a child that passed over the one
// that was used must not fall for the next.
func (e environment) markJoined(p plan) {
	if p.launcher == noLauncher {
		return
	}
	marks := []string{strconv.Itoa(e.pid)}
	for _, l := range launchers {
		if l.name != pmiLauncher && l.present(e) {
			marks = append(marks, e.fingerprint(l))
		}
	}
	if p.usesPMI() {
		marks = append(marks, pmiSpent)
		e.set("PMI_PORT", "")
	}
	e.set("PMI_FD", "")
	e.set(joinedVariable, strings.Join(marks, ","))
}

// joined reports whether an earlier Join left this mark, and whether that was in this process.
func (e environment) joined(mark string) (found, here bool) {
	marks := strings.Split(e.text(joinedVariable), ",")
	return slices.Contains(marks[1:], mark), marks[0] == strconv.Itoa(e.pid)
}

// inherited reports whether a launcher's variables were meant for an ancestor of this process.
func (e environment) inherited(l launcher) bool {
	found, here := e.joined(e.fingerprint(l))
	return found && !here
}

// without hides some variables.
func (e environment) without(names ...string) environment {
	get := e.get
	e.get = func(name string) string {
		if slices.Contains(names, name) {
			return ""
		}
		return get(name)
	}
	return e
}
