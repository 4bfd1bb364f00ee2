//go:build system

package launchers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const patience = time.Minute

// rankFlag, as the first argument, makes the test binary a rank. The second is what it does.
const rankFlag = "-rank"

const (
	plain     = "plain"
	parent    = "parent"    // each rank runs a program that joins too
	absent    = "absent"    // ranks 2 and 3 are still busy when the others give up
	quitter   = "quitter"   // rank 1 exits without leaving, and the others go on working
	survivor  = "survivor"  // the last rank exits without leaving, and the others shrink the group
	restarted = "restarted" // the first rank on cn2 fails once, before it joins
)

// runRank prints "rank/size sum host", where sum is that of each rank plus one.
func runRank(role string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if rank := os.Getenv("PMI_RANK") + os.Getenv("PMI_ID") + os.Getenv("OMPI_COMM_WORLD_RANK"); role == absent && rank >= "2" {
		<-ctx.Done()
		return nil
	}
	if role == restarted && os.Getenv("TORCHELASTIC_RESTART_COUNT") == "0" && os.Getenv("LOCAL_RANK") == "0" && hostname() == "cn2" {
		return errors.New("failing once")
	}
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
	}
	if role == quitter && g.Rank() == 1 {
		fmt.Println("quitting")
	}
	switch {
	case role == quitter && g.Rank() == 1 || role == survivor && g.Rank() == g.Size()-1:
		return g.Barrier(ctx)
	case role == quitter:
		_ = g.Barrier(ctx)
		time.Sleep(patience / 2)
		return errors.New("ran on")
	case role == survivor:
		whole := g
		_ = g.Barrier(ctx) // the last rank's exit may end this one too
		if g.Barrier(ctx) == nil {
			return errors.New("a barrier ended without the last rank")
		}
		if g, err = g.Shrink(ctx); err != nil {
			return err
		}
		defer func() { _ = whole.Leave(ctx) }()
	}
	sum := []int64{int64(g.Rank()) + 1}
	if err := job.AllReduce(ctx, g, job.Sum, sum); err != nil {
		return err
	}
	if role == parent {
		output, err := exec.CommandContext(ctx, os.Args[0], rankFlag, plain).CombinedOutput()
		if err != nil || string(output) != line(0, 1, 1) {
			return fmt.Errorf("the child printed %q, and ended with %v", output, err)
		}
	}
	fmt.Print(line(g.Rank(), g.Size(), sum[0]))
	return g.Leave(ctx)
}

func line(rank, size int, sum int64) string {
	return fmt.Sprintf("%d/%d %d %s\n", rank, size, sum, hostname())
}

func hostname() string {
	host, _ := os.Hostname()
	return host
}
