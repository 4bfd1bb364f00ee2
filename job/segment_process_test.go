package job

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/coll"
)

// partVariable makes the test binary a rank of a test's job. It holds a part, in JSON.
const partVariable = "JOB_TEST_PART"

const partRanks = 3

// A part is what a rank does in a process of its own.
type part struct {
	Job    string
	Rank   int
	Signal syscall.Signal // which it sends itself at Point; with none, it broadcasts and leaves
	Point  coll.Point
}

var sleepAtOnce = sennit.Config{Progress: "block"}

func playPart(encoded string) (status int) {
	var p part
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		panic(err)
	}
	g := must(joinOnLoopback(ctx, sleepAtOnce, p.Job, p.Rank, partRanks))
	var err error
	if p.Signal == 0 {
		err = errors.Join(makeSegment(ctx, g), p.broadcasts(ctx, g))
	} else {
		continued := false
		g.team.AtPoint = func(at coll.Point) {
			if at == p.Point && !continued {
				signalSelf(p.Signal)
				continued = true
			}
		}
		err = reduceUntil(ctx, g, &continued)
	}
	if err = errors.Join(err, g.Leave(ctx)); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func (p part) broadcasts(ctx context.Context, g *Group) (err error) {
	for _, records := range []int{1, 100, 10_000} {
		err = errors.Join(err, inSegment(calling(coll.Broadcast, summing[int64](), p.Rank, records))(ctx, g))
	}
	return err
}

// reduceUntil runs reductions, with each rank late in turn, until some rank says that it is enough.
func reduceUntil(ctx context.Context, g *Group, enough *bool) error {
	for i, stop := 0, []int{0}; stop[0] == 0; i++ {
		if i%g.Size() == g.Rank() {
			time.Sleep(time.Millisecond)
		}
		if err := (trial[int64]{summing[int64](), 0, 1000, i}).run(ctx, g, coll.AllReduce); err != nil {
			return err
		}
		if *enough {
			stop[0] = 1
		}
		if err := AllReduce(ctx, g, Max, stop); err != nil {
			return err
		}
	}
	return nil
}

// start runs the part in a process, and the other ranks in this one. ended waits for that process, and fails if it has printed anything.
func (p part) start(t *testing.T) (c *cluster, process *os.Process, ended func() error) {
	needSegments(t)
	p.Job = rand.Text()
	var output bytes.Buffer
	command := exec.CommandContext(t.Context(), must(os.Executable()))
	command.Env = append(os.Environ(), partVariable+"="+string(must(json.Marshal(p))), "GORACE=atexit_sleep_ms=0")
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended = sync.OnceValue(func() error {
		err := command.Wait()
		if output.Len() > 0 {
			t.Errorf("rank %d printed %s", p.Rank, &output)
		}
		return err
	})
	t.Cleanup(func() { _ = ended() }) // the test's context has killed it, if need be
	return joinedWith(t, partRanks, p.Job, p.Rank, sleepAtOnce), command.Process, ended
}

// atEachPoint runs test for all points at once, as it mostly waits. The victim is the rank that makes the segment, or another.
func atEachPoint(t *testing.T, signal syscall.Signal, test func(*testing.T, part)) {
	var running sync.WaitGroup
	defer running.Wait()
	for point, name := range pointNames {
		for _, rank := range []int{0, 2} {
			if !hurried() || point%2 == rank/2 {
				running.Go(func() {
					t.Run(fmt.Sprint(name, "/", rank), func(t *testing.T) { test(t, part{Rank: rank, Signal: signal, Point: coll.Point(point)}) })
				})
			}
		}
	}
}

func TestAProcessIsKilledAtEachPointInASegment(t *testing.T) {
	atEachPoint(t, syscall.SIGKILL, func(t *testing.T, p part) {
		c, _, ended := p.start(t)
		c.all(func(ctx context.Context, g *Group) error {
			return matches(reduceUntil(ctx, g, new(false)), ErrRevoked, sennit.ErrPeerLost)
		})
		if err := says(ended(), "killed"); err != nil {
			t.Error(err)
		}
		c.recoverWithNewSegments()
	})
}

func TestAProcessIsStoppedAtEachPointInASegment(t *testing.T) {
	atEachPoint(t, syscall.SIGSTOP, func(t *testing.T, p part) {
		c, process, ended := p.start(t)
		victim, results := must(c.groups[1].Peer(t.Context(), p.Rank)), make(chan []error, 1)
		go func() {
			results <- c.each(func(ctx context.Context, g *Group) error { return reduceUntil(ctx, g, new(false)) })
		}()
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
			t.Errorf("the victim did not stop: %v, %v", status, err)
		}
		for len(results) == 0 && victim.Health() != sennit.Stalled {
			time.Sleep(10 * time.Millisecond)
		}
		if len(results) > 0 {
			t.Fatalf("the others did not wait: %v", <-results)
		}
		if err := errors.Join(slices.Concat([]error{process.Signal(syscall.SIGCONT)}, <-results, []error{ended()})...); err != nil {
			t.Error(err)
		}
	})
}

func TestPostsOutliveTheProcessThatMadeThem(t *testing.T) {
	for _, p := range []part{{Rank: 0}, {Rank: 2}} {
		c, _, ended := p.start(t)
		c.all(makeSegment)
		if err := ended(); err != nil {
			t.Fatal(err)
		}
		c.all(func(ctx context.Context, g *Group) error { return errors.Join(p.broadcasts(ctx, g), g.Leave(ctx)) })
	}
}
