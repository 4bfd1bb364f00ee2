package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// The hidden commands that the jobs run.
const (
	barrierRank = "barrier"
	idleRank    = "idle"
)

// settleTime keeps the work of connecting out of the idle figure.
const settleTime = time.Second

func rankCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: barrierRank, Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			g, err := job.Join(c.Context(), sennit.Config{})
			if err != nil {
				return err
			}
			return errors.Join(g.Barrier(c.Context()), g.Leave(c.Context()))
		},
	}, {
		Use: idleRank, Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			length, err := time.ParseDuration(args[1])
			if err != nil {
				return err
			}
			g, err := job.Join(c.Context(), sennit.Config{Transports: args[0]})
			if err != nil {
				return err
			}
			return errors.Join(beIdle(c.Context(), g, args[0], length), g.Leave(c.Context()))
		},
	}}
}

// beIdle has rank 0 print what each rank uses.
func beIdle(ctx context.Context, g *job.Group, transport string, length time.Duration) error {
	if err := connectAll(ctx, g, transport); err != nil {
		return err
	}
	if _, err := waitInRecv(ctx, g, settleTime); err != nil {
		return err
	}
	share, err := waitInRecv(ctx, g, length)
	if err != nil {
		return err
	}
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return err
	}
	own := usageIn(string(maps))
	own[coreShare] = share
	all := make([]float64, len(own)*g.Size())
	if err := job.AllGather(ctx, g, own[:], all); err != nil || g.Rank() != 0 {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(slices.Collect(slices.Chunk(all, len(own))))
}

// connectAll passes a message each way between every two ranks.
func connectAll(ctx context.Context, g *job.Group, transport string) error {
	for distance := 1; distance < g.Size(); distance++ {
		to, from := (g.Rank()+distance)%g.Size(), (g.Rank()-distance+g.Size())%g.Size()
		if err := g.Send(ctx, to, 0, nil); err != nil {
			return err
		}
		if _, err := g.Recv(ctx, from, 0, nil); err != nil {
			return err
		}
		if p, err := g.Peer(ctx, to); err != nil {
			return err
		} else if got := p.Stats().Transport; got != transport {
			return fmt.Errorf("rank %d is reached over %s, not %s", to, got, transport)
		}
	}
	return g.Barrier(ctx)
}

// waitInRecv gives the share of a core that this process used meanwhile, in user and kernel mode.
func waitInRecv(ctx context.Context, g *job.Group, length time.Duration) (float64, error) {
	waiting, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	var before, after syscall.Rusage
	began := time.Now()
	usageErr := syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	if _, err := g.Recv(waiting, job.AnySource, 1, nil); !errors.Is(err, context.DeadlineExceeded) {
		return 0, errors.Join(errors.New("a receive that nothing matches ended early"), err)
	}
	usageErr = errors.Join(usageErr, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	return float64(used) / float64(time.Since(began)), usageErr
}
