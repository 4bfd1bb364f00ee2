package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	childCommand = "child"
	batches      = 5
	batchTime    = 100 * time.Millisecond
)

// A scenario is ping-pong of 8 bytes with another process, on a tag for each goroutine. The idle peers
// are the nodes of a third process.
type scenario struct{ Goroutines, Idle int }

// childSetup tells a child to be either the idle peers or the active one.
type childSetup struct {
	scenario
	Config sennit.Config
	Addr   string
}

// measure gives the seconds that a message takes, or with several goroutines, those between two.
func (s scenario) measure(ctx context.Context, transport string) (seconds float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	config := measure.Loopback(transport, "")
	node, err := sennit.New(config)
	if err != nil {
		return 0, err
	}
	defer measure.CloseNow(node)
	ctx, fail := context.WithCancelCause(ctx)
	var children sync.WaitGroup
	defer children.Wait()
	defer fail(nil)
	var peer *sennit.Peer
	for _, part := range []scenario{{Idle: s.Idle}, {Goroutines: s.Goroutines}} {
		o := childSetup{part, config, node.Addr()}
		children.Go(func() { fail(measure.RunChild(ctx, []string{childCommand}, o, nil)) })
		for range part.Idle + min(part.Goroutines, 1) {
			greeting, err := node.Recv(ctx, tagGreeting, nil)
			if err != nil {
				return 0, fmt.Errorf("waiting for the peers: %w", cmp.Or(context.Cause(ctx), err))
			}
			peer = greeting.Peer
		}
	}
	times := make([]float64, 1+batches)
	for i := range times {
		if times[i], err = s.batch(ctx, peer); err != nil {
			return 0, err
		}
	}
	return measure.Median(times[1:]), nil
}

const tagGreeting = sennit.AnyTag

func (s scenario) batch(ctx context.Context, peer *sennit.Peer) (seconds float64, err error) {
	const tripsAtOnce = 32 // between looks at the clock
	began, trips := time.Now(), make([]int, s.Goroutines)
	err = s.each(func(tag sennit.Tag) error {
		out, in := []byte("8 bytes."), make([]byte, 8)
		roundTrip := measure.PingPong(peer, true, tag, in, out)
		for ; time.Since(began) < batchTime; trips[tag] += tripsAtOnce {
			for range tripsAtOnce {
				if err := roundTrip(ctx); err != nil {
					return err
				}
			}
			if string(in) != string(out) {
				return measure.ErrPayload
			}
			out[0]++
		}
		return nil
	})
	total := 0
	for _, n := range trips {
		total += 2 * n
	}
	return time.Since(began).Seconds() / float64(total), err
}

func (s scenario) each(work func(sennit.Tag) error) error {
	var running errgroup.Group
	for tag := range sennit.Tag(s.Goroutines) {
		running.Go(func() error { return work(tag) })
	}
	return running.Wait()
}

// child stays until its parent has gone.
func child(ctx context.Context) error {
	var o childSetup
	parent, err := measure.ReadSetup(ctx, &o)
	if err != nil {
		return err
	}
	var peer *sennit.Peer
	for range o.Idle + min(o.Goroutines, 1) {
		node, err := sennit.New(o.Config)
		if err == nil {
			peer, err = node.TryDial(ctx, o.Addr)
		}
		if err == nil {
			err = peer.Send(ctx, tagGreeting, nil)
		}
		if err != nil {
			return err
		}
	}
	go o.each(func(tag sennit.Tag) (err error) { //nolint:errcheck // the parent sees any failure
		buf := make([]byte, 8)
		for echo := measure.PingPong(peer, false, tag, buf, buf); err == nil; {
			err = echo(ctx)
		}
		return err
	})
	<-parent.Done()
	return nil
}
