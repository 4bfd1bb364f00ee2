package bootstrap

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/door"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

// A cluster is some simulated hosts, named h0, h1 and so on.
type cluster struct {
	*testing.T
	net        *simnet.Net
	hosts      []*simnet.Host
	started    int
	mostDirect int
}

func simulate(t *testing.T, seed uint64, hosts int, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, net: simnet.New(simnet.Config{Seed: seed})}
		defer c.net.Close()
		lan := c.net.LAN(50*time.Microsecond, 1e9)
		for i := range hosts {
			c.hosts = append(c.hosts, c.net.Host(fmt.Sprint("h", i), lan))
		}
		test(c)
	})
}

// A member is a simulated process that is in Join, or has been.
type member struct {
	*simnet.Process
	outcome
	cancel context.CancelFunc
	done   chan struct{}
	ended  time.Duration

	mu     sync.Mutex
	nodes  []*sennit.Node
	relays bool
}

func (c *cluster) start(host int, cfg sennit.Config, variables string) *member {
	m := &member{Process: c.hosts[host].Start(), done: make(chan struct{})}
	c.started++
	self := process.Identity{Host: c.hosts[host].String(), PID: c.started}
	ctx, cancel := context.WithCancel(m.Context())
	m.cancel = cancel
	go func() {
		defer close(m.done)
		m.Result, m.err = Join(ctx, cfg, Options{Simulated: &Simulated{NewNode: m.newNode, Process: self, Variables: parse(variables), MostDirect: c.mostDirect}})
		m.ended = c.net.Now()
	}()
	return m
}

func (m *member) newNode(cfg sennit.Config) (*sennit.Node, error) {
	node, err := m.Node(cfg)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.nodes, m.relays = append(m.nodes, node), m.relays || strings.HasPrefix(cfg.Listen, loopback)
	}
	return node, err
}

// startRanks deals the ranks out to the hosts in turn.
func (c *cluster) startRanks(ranks []string) (members []*member) {
	for rank, variables := range ranks {
		members = append(members, c.start(rank%len(c.hosts), sennit.Config{}, variables))
	}
	return members
}

func outcomes(members ...*member) (all []outcome) {
	for _, m := range members {
		<-m.done
		all = append(all, m.outcome)
	}
	return all
}

// wantJob checks that these are the ranks of one job.
func (c *cluster) wantJob(members []*member) {
	c.Helper()
	var table []byte
	for rank, m := range members {
		if m.Context().Err() != nil {
			continue // it was killed
		}
		if <-m.done; m.err != nil {
			c.Fatalf("rank %d: %v", rank, m.err)
		} else if table == nil {
			table = m.Table.Bytes()
		}
		if own := m.Table.At(rank); m.Rank != rank || own.Addr != m.Result.Node.Addr() || !bytes.Equal(m.Table.Bytes(), table) {
			c.Fatalf("rank %d has %+v, with the entry %+v", rank, m.Result, own)
		}
	}
}

func TestSimulatedProcessesJoin(t *testing.T) {
	simulate(t, 1, 3, func(c *cluster) {
		members := c.startRanks(explicitRanks(12, 12, "SENNIT_ROOT=h0"))
		c.wantJob(members)
		if hosts := members[0].Table.Hosts(); len(hosts) != 3 || hosts[1].At(1) != 4 {
			c.Errorf("the hosts are %v", hosts)
		}
		if os.Getenv(joinedVariable) != "" {
			c.Error("the real environment has changed")
		}
	})
}

func TestSimulatedNewcomerJoins(t *testing.T) {
	simulate(t, 1, 2, func(c *cluster) {
		members := c.startRanks(explicitRanks(2, 2, "SENNIT_ROOT=h0"))
		c.wantJob(members)
		keeper, ctx := members[0].Result, c.Context()
		newcomer := c.start(1, sennit.Config{}, "SENNIT_DOOR="+door.Address(keeper.Node.Addr()))
		m, err := keeper.Node.Space(door.KnockSpace).Claim(ctx, sennit.Match{Tag: door.TagKnock})
		if err != nil {
			c.Fatal(err)
		}
		knock, _ := door.Receive(ctx, keeper.Node, keeper.Table.Job, m)
		welcome := door.Answer{Status: door.Welcome, Table: keeper.Table.Append([]directory.Entry{knock.Entry})}
		if _, err := welcome.Start(keeper.Node, m.Peer).Wait(ctx); err != nil {
			c.Fatal(err)
		}
		if o := outcomes(newcomer)[0]; o.err != nil || o.Rank != 2 || o.Table.Host(2) != o.Table.Host(1) {
			c.Errorf("got %+v, %v", o.Result, o.err)
		}
	})
}
