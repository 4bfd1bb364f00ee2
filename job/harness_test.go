package job

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

var (
	firstSeed = flag.Uint64("seed", 0, "run only this seed; with -seeds, start from it")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run")
	showTrace = flag.Bool("trace", false, "print each call, fault and segment")
)

const (
	lostAfter = 10 * time.Second // in the simulation
	patience  = 5 * time.Minute  // after which a call is taken to hang
	secret    = "7c1e9a40d3b85f62e0a4c9d17b38f5a6"
)

func TestMain(m *testing.M) {
	if part := os.Getenv(partVariable); part != "" {
		os.Exit(playPart(part))
	}
	testkit.UnsetVariables()
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var departure = joberr.IsDeparture

func failure[T any](_ T, err error) error { return err }

// A cluster is all the ranks of a job, in this process.
type cluster struct {
	*testing.T
	groups []*Group

	// In the simulation:
	net        *simnet.Net
	lan        *simnet.LAN
	processes  []*simnet.Process
	latecomers atomic.Int32
}

// joined gives a job whose ranks have met on loopback. They leave when the test ends.
func joined(t *testing.T, size int, transports string) *cluster {
	return joinedWith(t, size, rand.Text(), size, sennit.Config{Transports: transports})
}

func joinOnLoopback(ctx context.Context, config sennit.Config, id string, rank, size int) (*Group, error) {
	config.Listen, config.Secret = "127.0.0.1:0", secret
	return Join(ctx, config, WithRank(rank, size), WithRoot("127.0.0.1"), WithID(id))
}

// joinedWith is joined, for a job in which another process may be one of the ranks. The cluster lacks that one.
func joinedWith(t *testing.T, size int, id string, absent int, config sennit.Config) *cluster {
	c := &cluster{T: t, groups: make([]*Group, size)}
	errs := make([]error, size)
	var joining sync.WaitGroup
	for rank := range size {
		if rank != absent {
			joining.Go(func() { c.groups[rank], errs[rank] = joinOnLoopback(t.Context(), config, id, rank, size) })
		}
	}
	joining.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.all(func(ctx context.Context, g *Group) error { return g.Leave(ctx) }) })
	return c
}

// simulated runs test in virtual time, on a job with a host for each rank.
func simulated(t *testing.T, size int, config simnet.Config, test func(*cluster)) {
	onHosts(t, size, 1, config, test)
}

// onHosts is simulated, with so many ranks in a row on each host.
func onHosts(t *testing.T, size, each int, config simnet.Config, test func(*cluster)) {
	hosts := slices.Repeat([]int{each}, size/each)
	if size%each > 0 {
		hosts = append(hosts, size%each)
	}
	onUnequalHosts(t, hosts, config, func(int, *simnet.Process, *sennit.Config) {}, test)
}

// An adjustment may change a rank's process or settings before it has a node.
type adjustment func(rank int, process *simnet.Process, config *sennit.Config)

// onUnequalHosts is given the number of ranks on each host.
func onUnequalHosts(t *testing.T, hosts []int, config simnet.Config, adjust adjustment, test func(*cluster)) {
	if *showTrace {
		config.Trace = func(line string) { fmt.Println(line) }
	}
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, net: simnet.New(config)}
		lan := c.net.LAN(100*time.Microsecond, 1e9)
		c.lan = lan
		var nodes []*sennit.Node
		var roster []directory.Entry
		for _, ranks := range hosts {
			host := c.net.Host(fmt.Sprint("r", len(nodes)), lan)
			for place := range ranks {
				settings := sennit.Config{Listen: fmt.Sprint(":", 7000+place), LostAfter: lostAfter, Encrypt: "never"} // which halves the work
				started := host.Start()
				adjust(len(nodes), started, &settings)
				node := must(started.Node(settings))
				c.processes, nodes = append(c.processes, started), append(nodes, node)
				roster = append(roster, directory.Entry{ID: node.ID(), Addr: node.Addr(), Process: process.Identity{Host: host.String(), PID: os.Getpid()}})
			}
		}
		table := directory.New(directory.Job{Digest: directory.Digest("simulated")}, roster)
		for rank, node := range nodes {
			c.groups = append(c.groups, newGroup(must(recovery.Start(&bootstrap.Result{Node: node, Rank: rank, Table: table, Finish: func() {}}))))
		}
		var joining sync.WaitGroup
		for _, g := range c.groups {
			joining.Go(func() { g.state.World.FindWitnesses(t.Context()) })
		}
		joining.Wait()
		time.Sleep(time.Millisecond) // until the witnesses have heard that they were dialled
		defer func() {
			c.net.Close()
			for rank, g := range c.groups {
				_ = g.Leave(c.processes[rank].Context()) // of a killed process
			}
		}()
		test(c)
	})
}

// inSim is simulated, with no choice of network. A test may replace it, to run other tests on another kind of job.
var inSim = func(t *testing.T, size int, test func(*cluster)) {
	simulated(t, size, simnet.Config{Seed: uint64(size)}, test)
}

func (c *cluster) dead(rank int) bool {
	return c.net != nil && c.processes[rank].Context().Err() != nil
}

// each runs a program on every living rank at once, and gives their errors. It fails if one hangs.
func (c *cluster) each(program func(context.Context, *Group) error) []error {
	errs := make([]error, len(c.groups))
	var running sync.WaitGroup
	for rank, g := range c.groups {
		if g == nil || c.dead(rank) {
			continue
		}
		running.Go(func() {
			parent := context.Background()
			if c.net != nil {
				parent = c.processes[rank].Context()
			}
			ctx, cancel := context.WithTimeout(parent, patience)
			defer cancel()
			if errs[rank] = program(ctx, g); c.dead(rank) {
				errs[rank] = nil
			} else if ctx.Err() != nil {
				c.Errorf("rank %d hung: %v", rank, errs[rank])
			}
		})
	}
	running.Wait()
	return errs
}

// all is each, for a program that must succeed.
func (c *cluster) all(program func(context.Context, *Group) error) {
	c.Helper()
	for rank, err := range c.each(program) {
		if err != nil {
			c.Errorf("rank %d of %d: %v", rank, len(c.groups), err)
		}
	}
	if c.Failed() {
		c.FailNow()
	}
}

// matches gives nil if err matches all the targets.
func matches(err error, targets ...error) error {
	for _, target := range targets {
		if !errors.Is(err, target) {
			return fmt.Errorf("got error %q, want one that matches %q", fmt.Sprint(err), target)
		}
	}
	return nil
}

// says gives nil if err has all the phrases in its text.
func says(err error, phrases ...string) error {
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			return fmt.Errorf("got error %q, want one that says %q", fmt.Sprint(err), phrase)
		}
	}
	return nil
}

func membersOf(g *Group) (ranks []int) {
	for rank := range g.Size() {
		ranks = append(ranks, g.WorldRank(rank))
	}
	return ranks
}

// overTrees has even small groups agree over a tree, for the rest of a test.
func overTrees(t *testing.T, always bool) {
	if usual := recovery.MostFlat; always {
		recovery.MostFlat = 0
		t.Cleanup(func() { recovery.MostFlat = usual })
	}
}
