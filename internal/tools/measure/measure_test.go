package measure

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
)

var brief = Timing{Batches: 3, Batch: time.Millisecond}

// connect gives a peer, and the node at its other end.
func connect(t *testing.T) (context.Context, *sennit.Peer, *sennit.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	config := Loopback("", "")
	var nodes [2]*sennit.Node
	for i := range nodes {
		node, err := sennit.New(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { CloseNow(node) })
		nodes[i] = node
	}
	peer, err := nodes[0].Dial(ctx, nodes[1].Addr())
	if err != nil {
		t.Fatal(err)
	}
	return ctx, peer, nodes[1]
}

func TestAChangedPayloadFailsBothSides(t *testing.T) {
	for _, c := range []struct {
		test          Test
		leaderChanges bool
	}{{Latency, true}, {Latency, false}, {Stream, true}} {
		ctx, peer, other := connect(t)
		back, err := other.Accept(ctx)
		if err != nil {
			t.Fatal(err)
		}
		plan := Plan{Timing: brief, Cases: []Case{{c.test, 1000}}}
		failures := make(chan error)
		for leader, peer := range map[bool]*sennit.Peer{true: peer, false: back} {
			p, err := newPair(peer, plan, leader)
			if err != nil {
				t.Fatal(err)
			}
			if leader == c.leaderChanges {
				p.out[999]++
			}
			go func() {
				_, err := p.run(ctx, plan, nil)
				failures <- err
			}()
		}
		for range 2 {
			if err := <-failures; !errors.Is(err, ErrPayload) {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}

func TestTheFollowerRefusesABadPlan(t *testing.T) {
	ctx, peer, other := connect(t)
	for _, plan := range []Plan{
		{},
		{Timing: Timing{Batches: 1 << 30, Batch: 1}},
		{Timing: brief, Cases: []Case{{Stream, MostBytes + 1}}},
		{Timing: brief, Cases: []Case{{Stream, -1}}},
		{Timing: brief, Cases: []Case{{"other", 8}}},
	} {
		text, err := json.Marshal(plan)
		if err = errors.Join(err, peer.Send(ctx, tagPlan, text)); err != nil {
			t.Fatal(err)
		}
		if err := Follow(ctx, other); err == nil || !strings.Contains(err.Error(), "a plan cannot have") {
			t.Errorf("%+v: got %v", plan, err)
		}
	}
}

// alone is a team whose barrier is slow, to show that it is not timed.
type alone struct{}

func (alone) Barrier(context.Context) error                       { time.Sleep(time.Hour); return nil }
func (alone) Share(_ context.Context, v float64) (float64, error) { return v, nil }

func TestTimingInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps := 0
		step := func(context.Context) error {
			steps++
			time.Sleep(time.Second)
			return nil
		}
		timing := Timing{Batches: 2, Batch: 10 * time.Second}
		batches, err := timing.Run(t.Context(), alone{}, step, 8)
		if err != nil || !reflect.DeepEqual(batches, []float64{1, 1}) || steps != 1+50+2*11 {
			t.Errorf("got %v after %d steps, %v", batches, steps, err)
		}
		samples, err := timing.Sample(t.Context(), alone{}, step, 1)
		if err != nil || len(samples) != 22 || samples[0] != 1 || samples[21] != 1 {
			t.Errorf("got %v, %v", samples, err)
		}
	})
}

func TestStatistics(t *testing.T) {
	var values []float64
	for i := range 200 {
		values = append(values, float64(i+1))
	}
	got := []float64{percentile(values, 50), percentile(values, 99), percentile(values[:5], 99), Median(values), Median([]float64{9, 1, 2}), Mean(values[:4])}
	if want := []float64{100, 198, 5, 100.5, 2, 2.5}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWindowsAndAlignmentAreThoseOfMpibench(t *testing.T) {
	for bytes, window := range map[int]int{8: 64, 64 << 10: 64, 1 << 20: 64, 64 << 20: 2} {
		if got := (Case{Stream, bytes}).window(); got != window {
			t.Errorf("the window at %s is %d, want %d", Size(bytes), got, window)
		}
		if b := pageAligned(bytes); len(b) != bytes || int(reflect.ValueOf(b).Pointer())%os.Getpagesize() != 0 {
			t.Errorf("a buffer for %s has %d bytes at %p", Size(bytes), len(b), b)
		}
	}
}
