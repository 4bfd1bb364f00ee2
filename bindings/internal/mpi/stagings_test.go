//go:build cgo && linux

package mpi

import "testing"

func TestStagingsOfOneBurstAreDroppedWhileAnotherIsInUse(t *testing.T) {
	const bytes = 1 << firstLargeClass
	burst := []*staging{newStaging(bytes), newStaging(bytes), newStaging(bytes)}
	for _, s := range burst {
		s.keep()
	}
	for sweeps, want := range []int{3, 1, 1} {
		s := newStaging(bytes)
		if s != burst[2] {
			t.Fatal("the latest staging was not reused")
		}
		s.keep()
		sweepStagings()
		if kept := len(largeStagings.free[firstLargeClass]); kept != want {
			t.Errorf("%d are kept after %d sweeps, and not %d", kept, sweeps+1, want)
		}
	}
	if sweepStagings(); len(largeStagings.free[firstLargeClass]) != 0 || largeStagings.sweeping {
		t.Error("the sweeps go on though nothing is in use")
	}
}
