// Command sharing measures buffers and regions between two processes. Each work takes turns with the one that it is compared with.
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

const (
	childCommand = "child"
	turnTime     = 20 * time.Millisecond
)

// The tags.
const (
	tagData sennit.Tag = iota
	tagTurn
)

func main() {
	rounds := flag.Int("rounds", 21, "of each comparison")
	only := flag.String("only", "", "measure only the rows whose name matches this `expression`")
	if flag.Parse(); flag.Arg(0) == childCommand {
		cli.Main("sharing", child)
		return
	}
	cli.Main("sharing", func(ctx context.Context) error { return run(ctx, *rounds, *only) })
}

func run(ctx context.Context, rounds int, only string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	} else if rounds < 1 {
		return fmt.Errorf("-rounds is %d, but must be at least 1", rounds)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "over\twork\tµs\tbeside\tµs\tratio\tquartiles\tpools, MiB")
	for i, c := range comparisons() {
		if !chosen.MatchString(c.transport + " " + c.name) {
			continue
		}
		times, pools, err := c.measure(ctx, i, rounds)
		if err != nil {
			return fmt.Errorf("%s over %s: %w", c.name, c.transport, err)
		}
		var ratios []float64
		for round := range rounds {
			ratios = append(ratios, times[0][round]/times[1][round])
		}
		slices.Sort(ratios)
		fmt.Fprintf(table, "%s\t%s\t%.3f\t%s\t%.3f\t%.2f\t%.2f–%.2f\t%.1f\n", c.transport, c.name, 1e6*measure.Median(times[0]), c.beside,
			1e6*measure.Median(times[1]), measure.Median(ratios), ratios[rounds/4], ratios[3*rounds/4], float64(pools)/(1<<20))
	}
	return table.Flush()
}

type childSetup struct {
	Config     sennit.Config
	Addr       string
	Comparison int
}

// measure gives the seconds of a step of both works in each round, and the memory in the two processes' pools.
func (c comparison) measure(ctx context.Context, index, rounds int) (times [2][]float64, pools int, err error) {
	config := measure.Loopback(c.transport, "")
	node, err := sennit.New(config)
	if err != nil {
		return times, 0, err
	}
	defer measure.CloseNow(node)
	ctx, fail := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		fail(measure.RunChild(ctx, []string{childCommand}, childSetup{config, node.Addr(), index}, nil))
	}()
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		fail(nil)
		<-exited
	}()
	s := &side{ctx: ctx, node: node, leads: true}
	if s.peer, err = node.Accept(ctx); err != nil {
		return times, 0, err
	}
	defer s.release()
	steps, err := s.prepare(c)
	counts := [2]int{1, 1}
	for turn := -8; err == nil && turn < 2*rounds; turn++ { // the first ones find how many steps fill a turn
		which, order, began := turn&1, make([]byte, 8), time.Now()
		binary.LittleEndian.PutUint64(order, uint64(2*counts[which]+which))
		if err = s.peer.Send(ctx, tagTurn, order); err == nil {
			err = repeat(steps[which], counts[which])
		}
		if err == nil {
			_, err = s.peer.Recv(ctx, tagTurn, order)
		}
		took := time.Since(began) / time.Duration(counts[which])
		if pools = node.Stats().Memory.PoolBytes + int(binary.LittleEndian.Uint64(order)); turn < 0 {
			counts[which] = max(1, int(turnTime/took))
		} else {
			times[which] = append(times[which], time.Since(began).Seconds()/float64(counts[which]*c.perStep))
		}
	}
	return times, pools, err
}

func repeat(each step, count int) (err error) {
	for ; each != nil && count > 0 && err == nil; count-- {
		err = each()
	}
	return err
}

// child follows its parent's orders, and answers each with the size of its pool.
func child(ctx context.Context) (err error) {
	var o childSetup
	s := new(side)
	if s.ctx, err = measure.ReadSetup(ctx, &o); err != nil {
		return err
	}
	if s.node, err = sennit.New(o.Config); err != nil {
		return err
	}
	if s.peer, err = s.node.TryDial(s.ctx, o.Addr); err != nil {
		return err
	}
	steps, err := s.prepare(comparisons()[o.Comparison])
	for order := make([]byte, 8); err == nil; {
		if _, err = s.peer.Recv(s.ctx, tagTurn, order); err != nil {
			break
		}
		n := int(binary.LittleEndian.Uint64(order))
		err = repeat(steps[n%2], n/2)
		if binary.LittleEndian.PutUint64(order, uint64(s.node.Stats().Memory.PoolBytes)); err == nil {
			err = s.peer.Send(s.ctx, tagTurn, order)
		}
	}
	return err
}
