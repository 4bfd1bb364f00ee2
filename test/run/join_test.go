package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	library "github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/job"
)

// sum joins, listening at args[0], and prints the sum of all ranks.
func sum(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g, err := job.Join(ctx, library.Config{Listen: args[0]})
	if err != nil {
		return err
	}
	total := []int64{int64(g.Rank())}
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	if err := job.AllReduce(ctx, g, job.Sum, total); err != nil {
		return err
	}
	_, err = fmt.Println(total[0])
	return errors.Join(err, g.Leave(ctx))
}

func summing(t *testing.T, size int, flags ...string) *launch {
	return command(t, slices.Concat(flags, []string{"-n", fmt.Sprint(size), self, "play", "sum", "127.0.0.1:0"})...)
}

func sums(size int) []string { return slices.Repeat([]string{fmt.Sprint(size * (size - 1) / 2)}, size) }

func TestRanksJoin(t *testing.T) {
	for _, size := range []int{1, 2, 64} {
		summing(t, size).want(0).prints(sums(size)...)
	}
	for _, setting := range []string{"SENNIT_AUTH=none", "SENNIT_TRANSPORTS=tcp"} {
		summing(t, 3, "-x", setting).want(0).prints(sums(3)...)
	}
}

func TestManyRanksJoin(t *testing.T) {
	size := 256
	if buildFlags != nil {
		size = 96 // the race detector takes tens of megabytes a process
	}
	summing(t, size).want(0).prints(sums(size)...)
}

func TestTwoJobsAtOnceDoNotMix(t *testing.T) {
	a, b := summing(t, 5).with("SENNIT_SECRET="+testkit.Secret).start(), summing(t, 6).with("SENNIT_SECRET="+testkit.Secret).start()
	a.want(0).prints(sums(5)...)
	b.want(0).prints(sums(6)...)
}

func TestRanksAreToldOfOneThatNeverJoined(t *testing.T) {
	// Rank 0 comes only after the launcher has seen rank 2 go, and rank 1 as soon as it can.
	script := `case $SENNIT_RANK in 0) read x;; 2) exit 4;; esac; exec "$0" play sum 127.0.0.1:0`
	l := command(t, "-n", "3", "--keep-going", "sh", "-c", script, self)
	input, err := l.StdinPipe()
	must(t, err)
	const told = "rank 2 on localhost exited with status 4 before every rank had joined"
	l.start().stderr.await(t, told, 1)
	must(t, input.Close())
	l.want(4, told).stderr.await(t, told, 2)

	command(t, "-n", "2", "sh", "-c", `[ $SENNIT_RANK = 1 ] || exec "$0" play sum 127.0.0.1:0`, self).
		want(1, "rank 1 on localhost exited with status 0 before every rank had joined")
}
