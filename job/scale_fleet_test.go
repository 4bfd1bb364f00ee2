package job

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const (
	// fleetLatency is that of every packet, within a host too, so that time divided by it counts rounds.
	fleetLatency = 2 * time.Millisecond
	fleetSpeed   = 12.5e9
	// A step's background work is over once no message has gone, and no connection has been made, for this long.
	quietTime = 600 * time.Millisecond
)

// A fleet is the simulated processes of a large job.
type fleet struct {
	*testing.T
	net     *simnet.Net
	workers []*worker // the first ranks in order, and then the newcomers
	costs   []cost    // of the steps so far
}

type worker struct {
	*simnet.Process
	number int
	group  *Group // the latest that stands for the whole job, or nil before it has joined
	used   simnet.Usage
}

// A cost has the most that any one process took of each thing in a step.
type cost struct {
	step                               string
	rounds                             int
	messages, connections, open, bytes int
}

// inFleet runs test in virtual time, with so many processes started on each host in turn.
func inFleet(t *testing.T, seed uint64, processes, perHost int, test func(*fleet)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // which pins the order of the goroutines that wake together
	synctest.Test(t, func(t *testing.T) {
		config := simnet.Config{Seed: seed, LoopbackLatency: fleetLatency, Batch: fleetLatency / 100, WindowBytes: 4 << 20, Backlog: 4096}
		f := &fleet{T: t, net: simnet.New(config)}
		defer f.close()
		lan := f.net.LAN(fleetLatency, fleetSpeed)
		var host *simnet.Host
		for i := range processes {
			if i%perHost == 0 {
				host = f.net.Host(fmt.Sprint("h", i/perHost), lan)
			}
			f.start(host)
		}
		test(f)
	})
	if t.Failed() {
		t.FailNow()
	}
}

func (f *fleet) close() {
	f.net.Close()
	for _, w := range f.workers {
		if w.group != nil {
			_ = w.group.Leave(w.Context()) // of a killed process
		}
	}
}

func (f *fleet) start(host *simnet.Host) {
	f.workers = append(f.workers, &worker{Process: host.Start(), number: len(f.workers)})
}

func (w *worker) dead() bool { return w.Context().Err() != nil }

// join is the real Join, in the worker's process.
func (w *worker) join(ctx context.Context, o bootstrap.Options) (err error) {
	o.Simulated = &bootstrap.Simulated{NewNode: w.Node, Process: process.Identity{Host: w.Host().String(), PID: 1 + w.number}}
	config := sennit.Config{Secret: secret, LostAfter: lostAfter, Encrypt: "never"}
	w.group, err = Join(ctx, config, Option{func(given *bootstrap.Options) error { *given = o; return nil }})
	return err
}

// step runs a program in every living process at once, and records its cost.
func (f *fleet) step(name string, program func(context.Context, *worker) error) {
	f.Helper()
	began, errs := f.net.Now(), make([]error, len(f.workers))
	var running sync.WaitGroup
	for i, w := range f.workers {
		if !w.dead() {
			running.Go(func() {
				ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
				defer cancel()
				errs[i] = program(ctx, w)
			})
		}
	}
	running.Wait()
	c := cost{step: name, rounds: int((f.net.Now() - began + fleetLatency/2) / fleetLatency)}
	for i, err := range errs {
		if err != nil {
			f.Fatalf("%s, in process %d of %d: %v", name, i, len(errs), err)
		}
	}
	f.settle()
	for _, w := range f.workers {
		before := w.used
		w.used = w.Usage()
		c.messages, c.bytes = max(c.messages, w.used.Messages-before.Messages), max(c.bytes, w.used.Bytes-before.Bytes)
		if c.connections = max(c.connections, w.used.Connections-before.Connections); !w.dead() {
			c.open = max(c.open, w.used.Open)
		}
	}
	f.Logf("%d processes: %+v", len(f.workers), c)
	f.costs = append(f.costs, c)
}

// settle waits for the work that goes on after a step's calls have returned, so that it counts for that step.
func (f *fleet) settle() {
	activity := func() (sum int) {
		for _, w := range f.workers {
			if !w.dead() {
				usage := w.Usage()
				sum += usage.Messages + usage.Connections
			}
		}
		return sum
	}
	began := f.net.Now()
	for last, changed := activity(), began; f.net.Now()-changed < quietTime; {
		time.Sleep(quietTime / 6)
		if now := activity(); now != last {
			last, changed = now, f.net.Now()
		}
		if changed-began > time.Minute {
			f.Fatal("the job does not fall quiet")
		}
	}
}

// mostBytes gives the most that any process has sent and received in all the steps.
func (f *fleet) mostBytes() (most int) {
	for _, w := range f.workers {
		most = max(most, w.used.Bytes)
	}
	return most
}
