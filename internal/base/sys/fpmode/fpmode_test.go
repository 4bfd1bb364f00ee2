//go:build amd64 || arm64

package fpmode

import (
	"runtime"
	"sync"
	"testing"
)

var upward = map[string]Mode{"amd64": 0x4000, "arm64": 0x400000}[runtime.GOARCH]

//go:noinline
func roundsUp(one, tiny float64) bool { return one+tiny > one }

func TestAModeStaysWithItsGoroutine(t *testing.T) {
	var all sync.WaitGroup
	for i := range 16 {
		mode := upward * Mode(i%2)
		check := func(want Mode) {
			if runtime.Gosched(); Current() != want || roundsUp(1, 1e-20) != (want == upward) {
				t.Errorf("the mode is %#x, want %#x", Current(), want)
			}
		}
		all.Go(func() {
			for range 200 {
				mode.Run(func() {
					check(mode)
					(mode ^ upward).Run(func() { check(mode ^ upward) })
					check(mode)
				})
				check(0)
			}
		})
	}
	all.Wait()
}

func TestAPanicRestoresTheMode(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		if recover() == nil || Current() != 0 {
			t.Errorf("the mode is %#x", Current())
		}
	}()
	upward.Run(func() { panic("in the mode") })
}
