package liveness

import (
	"slices"
	"testing"
	"time"
)

// Each kernel gives its silence at a time after the process was last heard.
func answering(at time.Duration) time.Duration { return at % time.Second }
func cut(at time.Duration) time.Duration       { return at }
func socketless(time.Duration) time.Duration   { return Never }

// follow gives each change of verdict, and when the last came.
func follow(w *Watch, span time.Duration, kernel func(time.Duration) time.Duration) (verdicts []Health, last time.Duration) {
	for at := Beat; at <= span; at += Beat {
		if health := w.Missed(Step(Beat), kernel(at)); len(verdicts) == 0 || verdicts[len(verdicts)-1] != health {
			verdicts, last = append(verdicts, health), at
		}
	}
	return verdicts, last
}

func TestVerdicts(t *testing.T) {
	const limit = 30 * time.Second
	for name, c := range map[string]struct {
		stallLimit time.Duration
		kernel     func(time.Duration) time.Duration
		want       []Health
		settled    time.Duration
	}{
		"a stopped process is never lost": {0, answering, []Health{Alive, Stalled}, 3 * Beat},
		"unless there is a limit":         {time.Minute, answering, []Health{Alive, Stalled, Lost}, time.Minute},
		"a cut is not a stall":            {time.Second, cut, []Health{Alive, Unreachable, Lost}, limit},
		"no socket is a cut":              {0, socketless, []Health{Alive, Unreachable, Lost}, limit},
	} {
		w := &Watch{LostAfter: limit, StallLimit: c.stallLimit}
		if got, at := follow(w, 24*time.Hour, c.kernel); !slices.Equal(got, c.want) || at != c.settled {
			t.Errorf("%s: got %v by %v, want %v by %v", name, got, at, c.want, c.settled)
		}
		if w.KernelAnswers() != (c.want[1] == Stalled) {
			t.Errorf("%s: the evidence is misreported", name)
		}
	}
}

func TestAnAnswerStartsTheCountAgain(t *testing.T) {
	w := &Watch{LostAfter: 30 * time.Second}
	for range 3 {
		if got, _ := follow(w, 29*time.Second, socketless); !slices.Equal(got, []Health{Alive, Unreachable}) {
			t.Fatalf("got %v", got)
		}
		w.Heard()
	}
}

func TestTheObserversPauseDoesNotCount(t *testing.T) {
	w := &Watch{LostAfter: time.Second, StallLimit: time.Second}
	if got := w.Missed(Step(time.Hour), time.Hour); got != Alive {
		t.Fatalf("got %v", got)
	}
}

func TestOnlyAnAcknowledgementEndsTheSilenceOfASocketThatWaitsForOne(t *testing.T) {
	var oneWay, slow, idle Socket
	for beat := range uint64(10) {
		oneWay.Observe(Beat, 0, 7, true)
		slow.Observe(Beat, 0, beat/3, true)
		idle.Observe(Beat, 0, 7, false)
		if oneWay.TooLong() != (beat >= 4) || slow.TooLong() || idle.TooLong() {
			t.Fatalf("at beat %d: one way %+v, slow %+v, idle %+v", beat, oneWay, slow, idle)
		}
	}
	if silence := oneWay.Observe(Beat, 0, 8, true); silence != 0 || oneWay.TooLong() {
		t.Errorf("after an acknowledgement: %v, %+v", silence, oneWay)
	}
}
