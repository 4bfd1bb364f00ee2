package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Launchers nest, and each passes on the variables of those outside it. The innermost started this
// process. It is found by going up the tree of processes, to the first that is a launcher's daemon
// or that was itself started without some launcher's variables.

// chooseLauncher returns the innermost launcher, and sets p.daemon and p.otherLauncherHint.
func (p *plan) chooseLauncher(e environment) (launcher, error) {
	present := only(launchers, func(l launcher) bool { return l.present(e) })
	candidates := only(present, func(l launcher) bool { return !e.inherited(l) })
	if len(present) == 0 {
		return launcher{name: noLauncher}, e.checkNoLauncher()
	} else if len(candidates) == 0 {
		return launcher{name: noLauncher}, nil
	}
	candidates = withoutCopies(e, candidates)

	for ancestor := range e.ancestors {
		added := only(candidates, func(l launcher) bool { return ancestor.fingerprint(l) != e.fingerprint(l) })
		served := only(candidates, func(l launcher) bool { return slices.Contains(l.daemons, ancestor.command) })
		if len(served) > 0 {
			p.daemon = ancestor.command
			return p.chooseUnderDaemon(e, served, added)
		} else if len(added) > 0 {
			return p.chooseAmong(e, added[0], added)
		}
	}
	return p.chooseAmong(e, candidates[0], candidates)
}

// checkNoLauncher fails if a launcher has left variables, but none that gives a rank.
func (e environment) checkNoLauncher() error {
	if e.has(joinedVariable) {
		return nil
	}
	for _, pair := range [][2]string{{"SENNIT_SIZE", "SENNIT_RANK"}, {"PMI_FD", "PMI_RANK"}, {"PMI_PORT", "PMI_ID"}} {
		if e.has(pair[0]) && (pair[0] != "SENNIT_SIZE" || !e.equals(pair[0], 1)) {
			return fmt.Errorf("%s is %.40q, but %s is not set: set both, or neither", pair[0], e.text(pair[0]), pair[1])
		}
	}
	return nil
}

// withoutCopies drops the RANK launcher if its variables only repeat another launcher's. Scripts and
// container images set them for PyTorch, at any depth of nesting.
func withoutCopies(e environment, candidates []launcher) []launcher {
	at := slices.IndexFunc(candidates, func(l launcher) bool { return l.name == rankLauncher })
	if at < 0 || len(candidates) == 1 {
		return candidates
	}
	copied := slices.ContainsFunc(candidates[:at], func(l launcher) bool {
		return l.usable(e) && e.text(l.size) == e.text("WORLD_SIZE")
	})
	// A RANK with no MASTER_ADDR is probably stale. It is kept even so if all the others mean a job of one.
	alone := !slices.ContainsFunc(candidates, func(l launcher) bool { return l.name != rankLauncher && !e.equals(l.sizeName(e), 1) })
	if copied || e.equals("WORLD_SIZE", 1) || !e.has("MASTER_ADDR") && !alone {
		return slices.Delete(candidates, at, at+1)
	}
	return candidates
}

func (l launcher) usable(e environment) bool {
	fd, err := strconv.Atoi(e.text("PMI_FD"))
	return l.name != pmiLauncher || err == nil && e.inheritedSocket(fd)
}

// chooseUnderDaemon picks one of the launchers that the daemon serves. Any other variables that first appear
// below the daemon were forwarded by it from an outer job, or set by a script that then exec'd this program.
func (p *plan) chooseUnderDaemon(e environment, served, added []launcher) (launcher, error) {
	for _, keep := range []func(launcher) bool{
		func(l launcher) bool { return slices.ContainsFunc(added, l.same) },
		func(l launcher) bool { return l.usable(e) },
	} {
		if kept := only(served, keep); len(kept) > 0 {
			served = kept
		}
	}
	chosen := served[0]
	// Only "sennit run" sets SENNIT_LOCAL_RANK, so without that it was a script that set SENNIT_RANK.
	if own := launcherNamed(ownLauncher); slices.ContainsFunc(added, own.same) && !e.has("SENNIT_LOCAL_RANK") {
		size := chosen.sizeName(e)
		if e.text(own.rank) != e.text(chosen.rank) || e.has(size) && e.text(own.size) != e.text(size) {
			return chosen, ambiguous(e, own, chosen)
		}
		return own, nil
	}
	return p.chooseAmong(e, chosen, only(added, func(l launcher) bool { return l.rank == "RANK" }))
}

// chooseAmong takes the likeliest launcher. If that is wrong, the wire-up fails and names the other. But
// a job of one has no wire-up to fail, so it is refused if another launcher may have started several ranks.
func (p *plan) chooseAmong(e environment, likeliest launcher, others []launcher) (launcher, error) {
	size := e.text(likeliest.sizeName(e))
	for _, l := range others {
		// A launcher that gives no size may have started several ranks.
		several := !e.equals(l.rank, 0) || e.has(l.size) && !e.equals(l.size, 1) || l.name == pmiPortLauncher
		switch {
		case l.same(likeliest):
		case size == "1" && several:
			return likeliest, ambiguous(e, likeliest, l)
		case p.otherLauncherHint == "" && e.has(l.size) && e.text(l.size) != size:
			p.otherLauncherHint = fmt.Sprintf("; it has %s too, and if that is right, unset %s", l.describe(e), likeliest.rank)
		}
	}
	return likeliest, nil
}

func ambiguous(e environment, a, b launcher) error {
	return fmt.Errorf("this process has both %s (launcher: %s) and %s (launcher: %s), and cannot tell which is meant for it: unset %s or %s",
		a.describe(e), a.name, b.describe(e), b.name, a.rank, b.rank)
}

func (l launcher) same(other launcher) bool { return l.name == other.name }

func only(all []launcher, keep func(launcher) bool) []launcher {
	return slices.DeleteFunc(slices.Clone(all), func(l launcher) bool { return !keep(l) })
}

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
