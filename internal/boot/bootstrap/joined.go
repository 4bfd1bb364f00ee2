package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A program that a rank starts inherits the launcher's variables, and must not join as that rank. So
// Join records in the environment which variables it has used.

// joinedVariable holds the ID of the process that joined, then a fingerprint of each launcher's
// variables as that process saw them, then pmiUsed if it used PMI.
const (
	joinedVariable = "SENNIT_JOINED"
	pmiUsed        = "pmi"
)

func (e environment) fingerprint(l launcher) string {
	sum := sha256.Sum256([]byte(l.name + e.values(l.rank, l.size) + e.values(l.identity...)))
	return fmt.Sprintf("%x", sum[:8])
}

// markJoined records the variables of every launcher that is present, and not only the one that was
// used. Launchers nest, so a child would otherwise take itself for a rank of the outer launcher.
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
		marks = append(marks, pmiUsed)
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
