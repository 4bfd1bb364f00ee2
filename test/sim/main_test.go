// Package sim runs real nodes on a simulated network, in virtual time. See docs/internals/simulation.md.
package sim

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

var (
	firstSeed  = flag.Uint64("seed", 0, "run only this seed; with -seeds, start from it")
	seedCount  = flag.Uint64("seeds", 0, "how many seeds to run")
	showTrace  = flag.Bool("trace", false, "print each call, fault and segment")
	onlyShm    = flag.Bool("shm", false, "have TestSeeds skip the seeds that have no shared memory")
	onlyMemory = flag.Bool("memory", false, "have TestSeeds skip the seeds that have no buffers and regions")
)

const mostFailures = 10

// With one processor, and no collection in the middle of a seed, goroutines run in a fixed order.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(1 << 30)
	testkit.UnsetVariables()
	_ = os.Setenv("GODEBUG", "tracebacklabels=1,"+os.Getenv("GODEBUG")) // without it, a panic only lacks its seed
	os.Exit(m.Run())
}

// bubble runs f in virtual time, and fails if it leaves a goroutine behind. The label puts the seed
// in the stacks of a panic.
func bubble(t *testing.T, seed uint64, f func(*testing.T)) {
	pprof.Do(context.Background(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) {
		synctest.Test(t, f)
	})
	if seed%4 == 0 {
		runtime.GC()
	}
}

func printer() func(string) {
	if !*showTrace {
		return nil
	}
	return func(line string) { fmt.Println(line) }
}

func play(t *testing.T, seed uint64, trace func(string)) (w *world) {
	bubble(t, seed, func(*testing.T) {
		w = newWorld(seed, trace)
		w.run()
	})
	return w
}

func TestSeeds(t *testing.T) {
	usual := uint64(2000)
	if raceDetector || testing.Short() {
		usual = 200
	}
	first, count := testkit.Seeds(*firstSeed, *seedCount, usual)
	failed, total := 0, tally{}
	for seed := first; seed < first+count && failed < mostFailures; seed++ {
		if *onlyShm && !sharesMemory(seed) || *onlyMemory && !usesMemory(seed) {
			continue
		}
		w := play(t, seed, printer())
		total.add(w.tally)
		if len(w.failures) > 0 {
			failed++
			t.Errorf("seed %d (%v):\n%s\nreplay: go test ./test/sim -run TestSeeds -seed %d -trace",
				seed, w, strings.Join(w.failures, "\n"), seed)
		}
	}
	t.Log(total)
	if count >= 200 && failed == 0 && !*onlyShm && !*onlyMemory {
		due := mustHappen
		if count >= 2000 {
			due = slices.Concat(mustHappen, mustHappenRarely)
		}
		for _, what := range due {
			if total[what] == 0 {
				t.Errorf("no seed had this happen: %s", what)
			}
		}
	}
}

// These seeds of long runs once failed. A change to the scenarios gives them another meaning.
func TestRareSeeds(t *testing.T) {
	for seed, what := range map[uint64]string{
		1825:   "the probe is stale when the exit socket arrives, and then recovers",
		15583:  "the first link breaks before its verdict, and then the dialler is paused",
		153217: "a peer closes and leaves while this node is paused, and a reset drops unread data",
		133117: "a peer says goodbye, and leaves in an outage",
	} {
		if w := play(t, seed, nil); len(w.failures) > 0 {
			t.Errorf("seed %d, %s:\n%s", seed, what, strings.Join(w.failures, "\n"))
		}
	}
}

// A tally counts what happened, to show that the scenarios reach what they are meant to.
type tally map[string]int

var mustHappen = []string{
	"received", "small message announced", "send canceled", "send retracted", "receive canceled", "receive withdrawn", "received past a gap",
	"dial canceled", "flush succeeded", "close succeeded", "close failed", "resumed", "resent", "several paths",
	"stalled", "unreachable", "lost", "exit proven", "firewall", "port taken over",
	"shared memory", "TCP beside shared memory", "fell back to TCP", "stalled on shared memory", "lost on shared memory",
	"received on shared memory after a kill",
	"direct access", "access by frames", "access canceled", "access refused", "notified",
	"handed over", "copied once", "buffer passed on",
}

// mustHappenRarely takes more seeds than a short run has.
var mustHappenRarely = []string{"region cut off", "buffer shared", "pool full", "taken after its giver's death"}

func (t tally) add(other tally) {
	for what, n := range other {
		t[what] += n
	}
}

// A run can depend on the order of goroutines that wake together, which the runtime changes when
// it preempts one. That is rare, so a few seeds may differ; a use of map order, of the real clock or
// of unseeded chance shows in most. The race detector shuffles goroutines on purpose.
func TestSameSeedSameTrace(t *testing.T) {
	first, count, oneIn := max(*firstSeed, 1), max(*seedCount, 100), uint64(30)
	if raceDetector {
		count, oneIn = max(*seedCount, 30), 3
	}
	var differed uint64
	for seed := first; seed < first+count; seed++ {
		var traces [2][]string
		var digests [2]uint64
		for i := range traces {
			digests[i] = play(t, seed, func(line string) { traces[i] = append(traces[i], line) }).digest
		}
		if digests[0] == digests[1] {
			continue
		}
		at := 0
		for at < min(len(traces[0]), len(traces[1]))-1 && traces[0][at] == traces[1][at] {
			at++
		}
		differed++
		t.Logf("seed %d ran in two ways, from line %d:\n%s\n%s", seed, at, traces[0][at], traces[1][at])
	}
	if differed > count/oneIn {
		t.Errorf("%d of %d seeds did not repeat", differed, count)
	}
	if play(t, 1, nil).digest == play(t, 2, nil).digest {
		t.Error("two seeds have one digest")
	}
}
