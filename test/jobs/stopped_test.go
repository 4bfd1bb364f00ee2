package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/job"
)

// stopped has rank 2 stop while long messages are on their way to it. So its links are full, and it
// cannot be told when the other two give up on it and go on.
func stopped(ctx context.Context, g *job.Group) (*job.Group, error) {
	const long = 64 << 20
	if g.Rank() < 2 {
		send := must(g.StartSend(ctx, 2, 1, make([]byte, long)))
		if err := g.Send(ctx, 2, 2, nil); err != nil {
			return nil, err
		}
		_, _ = send.Wait(ctx) // over shared memory it may finish
		return g.Shrink(ctx)
	}
	resumed, bufs := make(chan os.Signal, 1), [][]byte{make([]byte, long), make([]byte, long)}
	signal.Notify(resumed, syscall.SIGCONT)
	if err := errors.Join(failure(g.Recv(ctx, 0, 2, nil)), failure(g.Recv(ctx, 1, 2, nil))); err != nil {
		return nil, err
	}
	for from, buf := range bufs {
		must(g.StartRecv(ctx, from, 1, buf))
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
		return nil, err
	}
	<-resumed
	if next, err := g.Shrink(ctx); err == nil {
		return nil, fmt.Errorf("a second group: %v", worldRanks(next))
	} else if !errors.Is(err, job.ErrNoMajority) {
		return nil, err
	}
	return g, nil
}

func TestAStoppedRankDoesNotGoOnAlone(t *testing.T) {
	overEachTransport(t, func(t *testing.T, transport string) {
		ranks := launch(t, "stopped", 3, here, "SENNIT_TRANSPORTS="+transport, "SENNIT_STALL_LIMIT=3s")
		succeed(t, ranks[:2])
		if err := ranks[2].Signal(syscall.SIGCONT); err != nil {
			t.Fatal(err)
		}
		succeed(t, ranks[2:])
	})
}
