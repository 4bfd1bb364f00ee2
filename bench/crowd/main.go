// Command crowd measures a node that is not alone with its peer: the latency of one active peer among
// many idle ones, the rate of many goroutines that share one peer, and the rate of large messages to and
// from several peers. It needs three descriptors for each idle peer in one process, and about nine in another.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

type options struct {
	idle, goroutines, rounds int
	peers, bytes             int
	only                     string
}

func main() {
	var o options
	flag.IntVar(&o.idle, "idle", 500, "peers that only stay connected")
	flag.IntVar(&o.goroutines, "goroutines", 64, "that share the active peer")
	flag.IntVar(&o.rounds, "rounds", 5, "of each measurement")
	flag.IntVar(&o.peers, "peers", 2, "that large messages go to, or come from")
	flag.IntVar(&o.bytes, "bytes", 4<<20, "in a large message")
	flag.StringVar(&o.only, "only", "", "measure only `small` or only large messages")
	flag.Parse()
	switch flag.Arg(0) {
	case childCommand:
		cli.Main("crowd", child)
	case bulkCommand:
		cli.Main("crowd", bulkChild)
	default:
		cli.Main("crowd", o.run)
	}
}

func (o options) run(ctx context.Context) error {
	if min(o.idle, o.goroutines, o.rounds) < 1 {
		return fmt.Errorf("-idle, -goroutines and -rounds are %d, %d and %d, but must be at least 1", o.idle, o.goroutines, o.rounds)
	}
	if min(o.peers, o.bytes) < 1 {
		return fmt.Errorf("-peers and -bytes are %d and %d, but must be at least 1", o.peers, o.bytes)
	}
	switch o.only {
	case "small":
		return o.runSmall(ctx)
	case "large":
		return o.runLarge(ctx)
	case "":
		if err := o.runSmall(ctx); err != nil {
			return err
		}
		fmt.Println()
		return o.runLarge(ctx)
	}
	return fmt.Errorf("-only is %q, but must be small or large", o.only)
}

func (o options) runSmall(ctx context.Context) error {
	scenarios := []struct {
		name string
		scenario
	}{
		{"alone", scenario{Goroutines: 1}},
		{fmt.Sprintf("among %d idle peers", o.idle), scenario{Goroutines: 1, Idle: o.idle}},
		{fmt.Sprintf("%d goroutines", o.goroutines), scenario{Goroutines: o.goroutines}},
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "transport\tpeer\tµs a message\tover alone\t")
	for _, transport := range []string{"shm", "tcp"} {
		times, ratios := make([][]float64, len(scenarios)), make([][]float64, len(scenarios))
		for round := range o.rounds {
			for i, s := range scenarios {
				seconds, err := s.measure(ctx, transport)
				if err != nil {
					return fmt.Errorf("%s over %s: %w", s.name, transport, err)
				}
				times[i] = append(times[i], seconds)
				ratios[i] = append(ratios[i], seconds/times[0][round])
			}
		}
		for i, s := range scenarios {
			fmt.Fprintf(table, "%s\t%s\t%.3f\t%.2f\t\n", transport, s.name, 1e6*measure.Median(times[i]), measure.Median(ratios[i]))
		}
	}
	return table.Flush()
}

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
