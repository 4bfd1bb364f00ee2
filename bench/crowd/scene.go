package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	childCommand = "child"
	batches      = 5
	batchTime    = 100 * time.Millisecond
)

// A scene is ping-pong of 8 bytes with another process, on a tag for each goroutine. The idle peers
// are the nodes of a third process.
type scene struct{ Goroutines, Idle int }

// orders tell a child to be either the idle peers or the active one.
type orders struct {
	scene
	Addr, Transport, Secret string
}

// measure gives the seconds that a message takes, or with several goroutines, those between two.
func (s scene) measure(ctx context.Context, transport string) (seconds float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	config := measure.Loopback(transport, "")
	node, err := sennit.New(config)
	if err != nil {
		return 0, err
	}
	defer measure.Drop(node)
	ctx, fail := context.WithCancelCause(ctx)
	var children sync.WaitGroup
	defer children.Wait()
	defer fail(nil)
	var peer *sennit.Peer
	for _, part := range []scene{{Idle: s.Idle}, {Goroutines: s.Goroutines}} {
		o := orders{part, node.Addr(), transport, config.Secret}
		children.Go(func() { fail(measure.RunChild(ctx, []string{childCommand}, o, nil)) })
		for range part.Idle + min(part.Goroutines, 1) {
			greeting, err := node.Recv(ctx, tagGreeting, nil)
			if peer = greeting.Peer; err != nil {
				return 0, fmt.Errorf("waiting for the peers: %w", cmp.Or(context.Cause(ctx), err))
			}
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

func (s scene) batch(ctx context.Context, peer *sennit.Peer) (seconds float64, err error) {
	const tripsAtOnce = 32 // between looks at the clock
	began, trips := time.Now(), make([]int, s.Goroutines)
	err = s.each(func(tag sennit.Tag) error {
		out, in := []byte("8 bytes."), make([]byte, 8)
		for ; time.Since(began) < batchTime; trips[tag] += tripsAtOnce {
			for range tripsAtOnce {
				if err := peer.Send(ctx, tag, out); err != nil {
					return err
				}
				if _, err := peer.Recv(ctx, tag, in); err != nil {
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

func (s scene) each(work func(sennit.Tag) error) error {
	var running sync.WaitGroup
	failures := make([]error, s.Goroutines)
	for i := range failures {
		running.Go(func() { failures[i] = work(sennit.Tag(i)) })
	}
	running.Wait()
	return errors.Join(failures...)
}

// child stays until its standard input ends.
func child(ctx context.Context) error {
	var o orders
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	config := measure.Loopback(o.Transport, "")
	config.Secret = o.Secret
	var peer *sennit.Peer
	for range o.Idle + min(o.Goroutines, 1) {
		node, err := sennit.New(config)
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
	go o.each(func(tag sennit.Tag) error { return echo(ctx, peer, tag) }) //nolint:errcheck // the parent sees any failure
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func echo(ctx context.Context, peer *sennit.Peer, tag sennit.Tag) (err error) {
	buf := make([]byte, 8)
	for err == nil {
		if _, err = peer.Recv(ctx, tag, buf); err == nil {
			err = peer.Send(ctx, tag, buf)
		}
	}
	return err
}
