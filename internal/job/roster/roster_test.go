package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/job/joberr"
	"github.com/sennit-go/sennit/internal/testing/simnet"
)

const lostAfter = 10 * time.Second

func TestMembersAreMadeWhenNeededAndOutlastGrowth(t *testing.T) {
	var entries []directory.Entry
	for rank := range 100 {
		entries = append(entries, directory.Entry{ID: sennit.ID{1, byte(rank)}, Process: process.Identity{Host: fmt.Sprint(rank % 3)}})
	}
	table := directory.New(directory.Job{}, entries[:60])
	r := New(nil, 7, table, nil)
	m := r.Find(entries[50].ID)
	if m.Rank != 50 || m.Host != 2 || r.Kept(49) != nil || r.Find(entries[60].ID) != nil {
		t.Errorf("rank 50 is %+v", m)
	}
	if r.Grow(table.Append(entries[60:])); r.Member(50) != m || r.Member(7) != r.Self || r.Find(entries[99].ID) != r.Member(99) {
		t.Error("a rank has two members")
	}
}

// A log is an Observer that notes its events.
type log struct {
	events  []string
	noDials bool
}

func (l *log) MayDial() bool                { return !l.noDials }
func (l *log) MayRedial(*Member) bool       { return true }
func (l *log) FirstUse(*Member)             {}
func (l *log) StrangerChanged(*sennit.Peer) {}
func (l *log) Stalled(*Member)              {}
func (l *log) Unconfirmed(*Member)          { l.events = append(l.events, "unconfirmed") }
func (l *log) Connected(*Member)            { l.events = append(l.events, "connected") }
func (l *log) Ended(*Member)                { l.events = append(l.events, "ended") }
func (l *log) ProcessEnded(*Member)         { l.events = append(l.events, "process ended") }

// A pair is a job of two ranks, seen from rank 0. Rank 1 is a bare node.
type pair struct {
	*Roster
	log
	other   *Member
	node    *sennit.Node
	process *simnet.Process
}

// inPair runs test in virtual time, and then checks rank 0's events.
func inPair(t *testing.T, test func(*testing.T, *pair), events ...string) {
	synctest.Test(t, func(t *testing.T) {
		net, p := simnet.New(simnet.Config{}), new(pair)
		lan := net.LAN(100*time.Microsecond, 1e9)
		var nodes []*sennit.Node
		var ranks []directory.Entry
		for rank := range 2 {
			p.process = net.Host(fmt.Sprint("r", rank), lan).Start()
			n, err := p.process.Node(sennit.Config{Listen: ":7000", LostAfter: lostAfter})
			if err != nil {
				t.Fatal(err)
			}
			nodes, ranks = append(nodes, n), append(ranks, directory.Entry{ID: n.ID(), Addr: n.Addr()})
		}
		p.Roster, p.node = New(nodes[0], 0, directory.New(directory.Job{}, ranks), &p.log), nodes[1]
		p.other = p.Find(p.node.ID())
		p.Start(func() {})
		defer p.Stop()
		defer net.Close()
		test(t, p)
		time.Sleep(time.Second)
		p.Lock()
		defer p.Unlock()
		if !slices.Equal(p.events, events) {
			t.Errorf("the events are %q, want %q", p.events, events)
		}
	})
}

func TestADialOutlastsItsCaller(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		resume := p.process.Pause()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := p.other.Connect(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a dial to a stopped rank gave %v", err)
		}
		resume()
		time.Sleep(time.Second)
		if peer := p.other.Peer(); peer == nil || peer.ID() != p.node.ID() || p.other.Route() != peer {
			t.Errorf("the peer is %v", peer)
		}
	}, "unconfirmed", "connected")
}

func TestAMemberAdoptsThePeerThatDialsIt(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		if _, err := p.node.Dial(t.Context(), p.Node.Addr()); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second)
		p.process.Kill()
	}, "connected", "ended")
}

func TestRefusalsAreWaitedOutOnce(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		p.process.Kill()
		began := time.Now()
		for range 2 {
			_, err := p.other.Connect(t.Context())
			if took := time.Since(began); !errors.Is(err, sennit.ErrPeerLost) || joberr.ProvesExit(err) || took < lostAfter || took > lostAfter*3/2 {
				t.Errorf("after %v, the dial gave %v", took, err)
			}
		}
	}, "unconfirmed", "ended")
}

func TestAFailedProbeCountsForNothing(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		p.process.Kill()
		if p.other.Probe(t.Context()) {
			t.Error("a dead rank has answered")
		}
	})
}

func TestNoDialOnceTheObserverForbidsIt(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		p.noDials = true
		if _, err := p.other.Connect(t.Context()); !errors.Is(err, joberr.ErrLeft) {
			t.Errorf("Connect gave %v", err)
		}
	})
}

func TestAnExcludedMemberCannotConnect(t *testing.T) {
	inPair(t, func(t *testing.T, p *pair) {
		p.Lock()
		p.other.Exclude()
		p.Unlock()
		peer, err := p.node.Dial(t.Context(), p.Node.Addr())
		if err == nil {
			<-peer.Done()
		}
		if err := p.other.Route().Send(t.Context(), 1, nil); !errors.Is(err, sennit.ErrPeerLost) || p.other.Peer() != nil {
			t.Errorf("a send gave %v", err)
		}
	}, "ended")
}
