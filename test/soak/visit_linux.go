package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
	"github.com/sennit-go/sennit/internal/testing/faultlab"
)

// A visit is a new node from outside the job, which dials a rank, has a flow each way with it, uses a
// stream and a call, and goes. Its first message says what to expect.
type visit struct {
	Key     uint64
	Batches int
	// MayBeLost says that it will abort, or that its process will be killed.
	MayBeLost bool
}

func (v visit) batches(step func()) func() bool {
	left := v.Batches
	return func() bool {
		step()
		left--
		return left >= 0
	}
}

// A VisitPlan is what a visitor's process is to do.
type VisitPlan struct {
	Seed       uint64
	Ranks      []string // their addresses
	DialOnly   bool
	ToBeKilled bool
}

// A visitor is a process that makes one visit after another. Its exported methods are called by net/rpc.
type visitor struct{ *workers }

func (v *visitor) Work(visits VisitPlan, _ *faultlab.None) error {
	v.start("visits", func(step func()) error {
		for rng := rand.New(rand.NewPCG(visits.Seed, 0)); !v.stop.Load(); step() {
			if err := v.visit(visits, rng, step); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

func (v *visitor) visit(visits VisitPlan, rng *rand.Rand, step func()) error {
	config := sennit.Config{Listen: ":0", BufferBytes: bufferBytes}
	if visits.DialOnly {
		config.Listen = ""
	}
	node, err := sennit.New(config)
	if err != nil {
		return err
	}
	peer, err := node.Dial(forever, visits.Ranks[rng.IntN(len(visits.Ranks))])
	if err != nil {
		return err
	}
	aborts := rng.IntN(3) == 0
	plan := visit{Key: rng.Uint64(), Batches: rng.IntN(3), MayBeLost: aborts || visits.ToBeKilled}
	greeting, _ := json.Marshal(plan) // it is plain data
	if err := errors.Join(peer.Send(forever, 0, greeting), peer.Flush(forever)); err != nil {
		return err
	}
	abortAfter := time.Duration(rng.IntN(200_000)>>rng.IntN(8)) * time.Microsecond
	results := make(chan error, 4)
	for i, work := range []func(*rand.Rand) error{
		func(*rand.Rand) error { return newFlow(node, peer, plan.Key, v.workers).send(plan.batches(step)) },
		func(*rand.Rand) error { return newFlow(node, peer, plan.Key+1, v.workers).receive(step) },
		func(rng *rand.Rand) error { return useStream(node, peer, rng) },
		func(rng *rand.Rand) error { return (&caller{Client: call.NewClient(node, peer)}).once(rng) },
	} {
		go func() { results <- work(rand.New(rand.NewPCG(plan.Key, uint64(2+i)))) }()
	}
	if aborts {
		time.Sleep(abortAfter)
		peer.Abort()
	}
	for range cap(results) {
		if err := <-results; err != nil && (!aborts || !errors.Is(err, sennit.ErrClosed)) {
			return fmt.Errorf("%+v, as node %v: %w", plan, node.ID(), err)
		}
	}
	return node.Close(forever)
}

// receiveVisitors is the rank's side.
func (r *rank) receiveVisitors() {
	for {
		peer, err := r.group.Node().Accept(forever)
		if err != nil {
			if !errors.Is(err, sennit.ErrClosed) {
				r.fail("accepting a visitor", err)
			}
			return
		}
		if !r.isMember(peer) {
			r.start(fmt.Sprint("visitor ", peer.ID()), func(step func()) error { return r.host(peer, step) })
		}
	}
}

func (r *rank) host(peer *sennit.Peer, step func()) error {
	defer peer.Abort() // which drops any messages that a lost visitor left behind
	node, greeting := r.group.Node(), make([]byte, 256)
	plan := visit{MayBeLost: true} // assumed until its greeting comes; a wrong loss fails in the visitor
	var outcomes []error
	info, err := peer.Recv(forever, 0, greeting)
	if err == nil {
		err = json.Unmarshal(greeting[:info.Len], &plan)
	}
	if err == nil {
		sent := make(chan error, 1)
		go func() { sent <- newFlow(node, peer, plan.Key+1, r.workers).send(plan.batches(step)) }()
		if err := newFlow(node, peer, plan.Key, r.workers).receive(step); err != nil && !errors.Is(err, sennit.ErrPeerLost) {
			return err
		} else if err != nil {
			outcomes = append(outcomes, err)
		}
		outcomes = append(outcomes, <-sent)
		if _, err = peer.Recv(forever, 0, greeting); err == nil {
			return errors.New("its greeting came twice")
		} else if errors.Is(err, sennit.ErrPeerClosed) {
			r.add(closes, 1)
			return errors.Join(outcomes...)
		}
	}
	for _, err := range append(outcomes, err) {
		if err != nil && (!plan.MayBeLost || !errors.Is(err, sennit.ErrPeerLost)) {
			return fmt.Errorf("%+v: %w", plan, err)
		}
	}
	r.add(losses, 1)
	return nil
}
