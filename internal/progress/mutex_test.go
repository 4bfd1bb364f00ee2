package progress

import (
	"runtime"
	"testing"
	"time"
)

func TestTheLockExcludesAndWakesEverySleeper(t *testing.T) {
	const holders, turns = 8, 5000
	for _, tries := range []int{0, 100} {
		var l mutex
		l.init()
		l.tries = tries
		count, finished := 0, make(chan struct{}, holders)
		for range holders {
			go func() {
				for turn := range turns {
					l.acquire()
					before := count
					if turn%16 == 0 {
						runtime.Gosched()
					}
					if count = before + 1; turn%3 == 0 {
						l.letOthersIn()
					}
					l.release()
				}
				finished <- struct{}{}
			}()
		}
		for range holders {
			select {
			case <-finished:
			case <-time.After(time.Minute):
				t.Fatal("a sleeper was never woken")
			}
		}
		if count != holders*turns {
			t.Errorf("counted %d turns of %d", count, holders*turns)
		}
	}
}
