package recovery

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/bootstrap"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/testing/simnet"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// The tests here look at the package's own state. Package job tests its rules, through the public API.

const lostAfter = 10 * time.Second

func TestMain(m *testing.M) {
	testkit.UnsetVariables()
	goleak.VerifyTestMain(m)
}

// dup makes the number'th copy of the group of all ranks.
func dup(all *Group, number uint64) *Group {
	return all.Child(all.ChildID("copy", number, 0), all.Ranks.Slice())
}

func start(n *sennit.Node, rank int, members []directory.Entry) *Group {
	all, err := Start(&bootstrap.Result{Node: n, Rank: rank, Table: directory.New(directory.Job{}, members), Finish: func() {}})
	if err != nil {
		panic(err)
	}
	return all
}

type cluster struct {
	*testing.T
	net       *simnet.Net
	processes []*simnet.Process
	nodes     []*sennit.Node
	members   []directory.Entry
	groups    []*Group // of the ranks that have started
}

// simulated runs test in virtual time, on a job with so many ranks in a row on each host.
func simulated(t *testing.T, size, each int, test func(*cluster)) {
	unstarted(t, size, each, func(c *cluster) {
		for range size {
			c.startNext()
		}
		c.all(func(ctx context.Context, g *Group) error {
			g.World.FindWitnesses(ctx)
			return nil
		})
		time.Sleep(time.Millisecond) // until the witnesses have heard that they were dialled
		test(c)
	})
}

// startNext has the first rank that has yet to start take over its node.
func (c *cluster) startNext() *Group {
	rank := len(c.groups)
	c.groups = append(c.groups, start(c.nodes[rank], rank, c.members))
	return c.groups[rank]
}

// unstarted is simulated for a test that starts each rank itself.
func unstarted(t *testing.T, size, each int, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, net: simnet.New(simnet.Config{Seed: uint64(size)})}
		lan := c.net.LAN(100*time.Microsecond, 1e9)
		var host *simnet.Host
		for rank := range size {
			if rank%each == 0 {
				host = c.net.Host(fmt.Sprint("r", rank), lan)
			}
			started := host.Start()
			n, err := started.Node(sennit.Config{Listen: fmt.Sprint(":", 7000+rank%each), LostAfter: lostAfter, Encrypt: "never"})
			if err != nil {
				t.Fatal(err)
			}
			c.processes, c.nodes = append(c.processes, started), append(c.nodes, n)
			c.members = append(c.members, directory.Entry{ID: n.ID(), Addr: n.Addr(), Process: process.Identity{Host: host.String()}})
		}
		defer func() {
			c.net.Close()
			for rank, g := range c.groups {
				_ = g.Leave(c.processes[rank].Context()) // of a killed process
			}
		}()
		test(c)
	})
}

// all runs a program, which must succeed, on every living rank at once.
func (c *cluster) all(program func(context.Context, *Group) error) {
	var running sync.WaitGroup
	for rank, g := range c.groups {
		if alive := c.processes[rank].Context(); alive.Err() == nil {
			running.Go(func() {
				ctx, cancel := context.WithTimeout(alive, 5*time.Minute)
				defer cancel()
				if err := program(ctx, g); err != nil {
					c.Errorf("rank %d: %v", rank, err)
				}
			})
		}
	}
	running.Wait()
}
