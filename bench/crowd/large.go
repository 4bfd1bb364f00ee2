package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	bulkCommand = "bulk"
	tagBulk     = 1
)

// bulkSetup describes a flood of large messages between the parent and each child.
type bulkSetup struct {
	Config      sennit.Config
	Addr        string
	Bytes       int
	ParentSends bool
}

// runLarge compares a goroutine for each peer with one goroutine for them all, in alternating turns.
func (o options) runLarge(ctx context.Context) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "transport\t%d peers\tGB/s, 1 goroutine\tGB/s, one each\tratio\t\n", o.peers)
	for _, way := range []struct{ name, transport, encrypt string }{{"shm", "shm", "never"}, {"tcp", "tcp", "never"}, {"encrypted", "tcp", "always"}} {
		for _, direction := range []string{"send", "receive"} {
			setup := bulkSetup{Config: measure.Loopback(way.transport, ""), Bytes: o.bytes, ParentSends: direction == "send"}
			setup.Config.Encrypt = way.encrypt
			one, each, err := setup.measure(ctx, o.peers, o.rounds)
			if err != nil {
				return fmt.Errorf("large messages over %s: %w", way.name, err)
			}
			ratios := make([]float64, len(one))
			for i := range ratios {
				ratios[i] = each[i] / one[i]
			}
			fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.2f\t\n", way.name, direction, measure.Median(one)/1e9, measure.Median(each)/1e9, measure.Median(ratios))
		}
	}
	return table.Flush()
}

// measure gives the bytes a second of each round, for both ways. Each peer is a process.
func (b bulkSetup) measure(ctx context.Context, peers, rounds int) (one, each []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(rounds)*time.Second)
	defer cancel()
	node, err := sennit.New(b.Config)
	if err != nil {
		return nil, nil, err
	}
	defer measure.CloseNow(node)
	ctx, fail := context.WithCancelCause(ctx)
	var children sync.WaitGroup
	defer children.Wait()
	defer fail(nil)
	b.Addr = node.Addr()
	lanes := make([]lane, peers)
	for i := range lanes {
		children.Go(func() { fail(measure.RunChild(ctx, []string{bulkCommand}, b, nil)) })
		peer, err := node.Accept(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("waiting for the peers: %w", cmp.Or(context.Cause(ctx), err))
		}
		lanes[i] = newLane(peer, b.Bytes, b.ParentSends)
	}
	for turn := range 2 * (1 + rounds) {
		rates, share := &one, peers
		if turn%2 == 1 {
			rates, share = &each, 1
		}
		rate, err := flood(ctx, lanes, share)
		if err != nil {
			return nil, nil, cmp.Or(context.Cause(ctx), err)
		}
		*rates = append(*rates, rate)
	}
	return one[1:], each[1:], nil // the first round warms up
}

// A lane is one peer, with the buffer of its messages.
type lane struct {
	buf   []byte
	start func(sennit.Tag, []byte) sennit.Request
	sends bool
}

const filler = 0xa5

func newLane(peer *sennit.Peer, size int, sends bool) lane {
	l := lane{bytes.Repeat([]byte{filler}, size), peer.StartRecv, sends}
	if sends {
		l.start = peer.StartSend
	}
	return l
}

// exchange moves one message on each lane, and checks the ends of those that it receives.
func exchange(ctx context.Context, lanes []lane, requests []sennit.Request) error {
	for i, l := range lanes {
		if !l.sends {
			l.buf[0], l.buf[len(l.buf)-1] = 0, 0
		}
		requests[i] = l.start(tagBulk, l.buf)
	}
	if err := sennit.WaitAll(ctx, requests); err != nil {
		return err
	}
	for _, l := range lanes {
		if l.buf[0] != filler || l.buf[len(l.buf)-1] != filler {
			return measure.ErrPayload
		}
	}
	return nil
}

// flood gives the bytes a second of one turn, in which each goroutine has share of the lanes.
func flood(ctx context.Context, lanes []lane, share int) (float64, error) {
	var running errgroup.Group
	var mu sync.Mutex
	began, total := time.Now(), 0
	for own := range slices.Chunk(lanes, share) {
		running.Go(func() (err error) {
			requests, messages := make([]sennit.Request, share), 0
			for ; err == nil && time.Since(began) < batchTime; messages += share {
				err = exchange(ctx, own, requests)
			}
			mu.Lock()
			defer mu.Unlock()
			total += messages * len(own[0].buf)
			return err
		})
	}
	err := running.Wait()
	return float64(total) / time.Since(began).Seconds(), err
}

// bulkChild is the far end of one lane, until its parent has gone.
func bulkChild(ctx context.Context) error {
	var b bulkSetup
	parent, err := measure.ReadSetup(ctx, &b)
	if err != nil {
		return err
	}
	node, err := sennit.New(b.Config)
	if err != nil {
		return err
	}
	peer, err := node.TryDial(ctx, b.Addr)
	lanes, requests := []lane{newLane(peer, b.Bytes, !b.ParentSends)}, make([]sennit.Request, 1)
	for err == nil {
		err = exchange(parent, lanes, requests)
	}
	if parent.Err() != nil {
		return nil
	}
	return err
}
