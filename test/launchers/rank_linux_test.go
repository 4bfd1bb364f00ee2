//go:build system

package launchers

import (
	"context"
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
	plain  = "plain"
	parent = "parent" // each rank runs a program that joins too
	absent = "absent" // ranks 2 and 3 are still busy when the others give up
)

// runRank prints "rank/size sum host", where sum is that of each rank plus one.
func runRank(role string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if rank := os.Getenv("PMI_RANK") + os.Getenv("OMPI_COMM_WORLD_RANK"); role == absent && rank >= "2" {
		<-ctx.Done()
		return nil
	}
	g, err := job.Join(ctx, sennit.Config{})
	if err != nil {
		return err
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
	host, _ := os.Hostname()
	return fmt.Sprintf("%d/%d %d %s\n", rank, size, sum, host)
}
