package jobs

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func overEachTransport(t *testing.T, test func(t *testing.T, transport string)) {
	for _, transport := range []string{"shm", "tcp"} {
		if transport == "tcp" || runtime.GOOS == "linux" {
			t.Run(transport, func(t *testing.T) { test(t, transport) })
		}
	}
}

func TestAllSendFirst(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		succeed(t, launch(t, "crowd", 8, here, "SENNIT_TRANSPORTS="+transport))
	})
}

// The first victim dies in a collective, and each other when it has printed a word.
func TestSurvivorsCarryOn(t *testing.T) {
	for _, story := range []struct {
		name, word string
		victims    []int
	}{
		{"one", "", []int{2}},
		{"rank 0", "", []int{0}},
		{"most at once", "running", []int{0, 2, 3, 6}},
		{"each leader during recovery", "shrinking", []int{0, 1, 2}},
		{"after recovery", "group", []int{4, 0}},
	} {
		t.Run(story.name, func(t *testing.T) {
			overEachTransport(t, func(t *testing.T, transport string) {
				ranks := launch(t, "survive", 3+len(story.victims), here, "SENNIT_TRANSPORTS="+transport)
				for _, r := range ranks {
					r.await(t, "running")
				}
				for i, victim := range story.victims {
					if i > 0 {
						ranks[victim].await(t, story.word)
					}
					if err := ranks[victim].Kill(); err != nil {
						t.Fatal(err)
					}
				}
				survivors := slices.DeleteFunc(slices.Clone(ranks), func(r *rank) bool { return slices.Contains(story.victims, r.number) })
				succeed(t, survivors)
				last := fmt.Sprintf("group [%d %d %d]\nover %s\n", survivors[0].number, survivors[1].number, survivors[2].number, transport)
				for _, r := range survivors {
					if got, first := r.stdout.String(), survivors[0].stdout.String(); got != first || !strings.Contains(got, last) {
						t.Errorf("rank %d printed\n%swant %q, and the same as the first survivor:\n%s", r.number, got, last, first)
					}
				}
			})
		})
	}
}

// Most ranks die before the survivors have connected to them, and so do their witnesses.
func TestSurvivorsThatNeverMetTheDead(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		succeed(t, launch(t, "strangers", 7, here, "SENNIT_TRANSPORTS="+transport)[4:])
	})
}
