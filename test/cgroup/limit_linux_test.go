//go:build system

package cgroup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	mib   = 1 << 20
	limit = 256 * mib
	most  = 192 * mib // which fits once, beside the children's own memory
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// untilFull asks for four times the limit, which bounds what a child can take if the limit has no effect.
func untilFull(bytes int) order { return order{Count: 4 * limit / bytes, Bytes: bytes} }

func (g *group) wantBlamed(o outcome) {
	g.t.Helper()
	if !strings.Contains(o.NoRoom, "the control group") || !strings.Contains(o.NoRoom, filepath.Base(g.dir)) {
		g.t.Fatalf("got %+v, want ErrNoRoom that names %s", o, g.dir)
	}
}

func wantHeld(t *testing.T, o outcome, bytes int) {
	t.Helper()
	if o != (outcome{HeldBytes: bytes}) {
		t.Fatalf("got %+v, want %d bytes", o, bytes)
	}
}

func TestAllocFailsAtTheLimitAndWorksAfterRelease(t *testing.T) {
	g := newGroup(t, limit)
	defer g.wantNoKill()
	c := g.start()
	g.wantBlamed(c.do(order{Count: 1, Bytes: 2 * limit}))
	full := c.do(untilFull(8 * mib))
	if g.wantBlamed(full); full.HeldBytes < most || full.HeldBytes > limit {
		t.Errorf("it was refused with %d bytes, under a limit of %d", full.HeldBytes, limit)
	}
	// No released buffer has this size, so their memory has to go back to the system first.
	wantHeld(t, c.do(order{Release: true, Count: 1, Bytes: most}), most)
}

func TestWhatOneProcessReleasesAnotherCanHave(t *testing.T) {
	g := newGroup(t, limit)
	defer g.wantNoKill()
	first, second := g.start(), g.start()
	wantHeld(t, first.do(order{Count: 1, Bytes: most}), most)
	g.wantBlamed(second.do(order{Count: 1, Bytes: most}))
	wantHeld(t, first.do(order{Release: true}), 0)
	for began := time.Now(); g.usedBytes() > limit/8; time.Sleep(10 * time.Millisecond) { // a node keeps idle memory for a while
		if time.Since(began) > time.Minute {
			t.Fatalf("the group still uses %d bytes", g.usedBytes())
		}
	}
	wantHeld(t, second.do(order{Count: 1, Bytes: most}), most)
}

func TestThreeProcessesRaceToTheLimit(t *testing.T) {
	// With the largest size, each child finds at first that its buffer fits.
	for _, bytes := range slices.Repeat([]int{mib / 4, 16 * mib, most}, 2) {
		t.Run(fmt.Sprint(bytes>>10, "KiB"), func(t *testing.T) {
			g := newGroup(t, limit)
			defer g.wantNoKill()
			children := []*child{g.start(), g.start(), g.start()}
			for _, c := range children {
				wantHeld(t, c.do(order{}), 0) // so that they all have a node, and begin together
			}
			for _, c := range children {
				c.begin(untilFull(bytes))
			}
			held := 0
			for _, c := range children {
				o := c.wait()
				g.wantBlamed(o)
				held += o.HeldBytes
			}
			if held > limit || held < most-3*bytes { // each may give up a buffer that it had begun
				t.Errorf("they hold %d bytes, under a limit of %d", held, limit)
			}
			for _, c := range children {
				wantHeld(t, c.do(order{Release: true}), 0)
			}
		})
	}
}
