package measure

import (
	"context"
	"errors"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/job"
)

// Rank 0 of an all-reduce that did nothing holds a wrong result, and the last rank a right one.
func TestAWrongResultFailsEveryRank(t *testing.T) {
	const size = 2
	config := Loopback("", "")
	root, err := sennit.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer CloseNow(root)
	failures := make(chan error)
	go func() {
		_, err := wireup.Serve(t.Context(), root, directory.Job{Digest: directory.Digest("test")}, size)
		failures <- err
	}()
	for rank := range size {
		go func() {
			g, err := job.Join(t.Context(), config, job.WithRank(rank, size), job.WithRoot(root.Addr()), job.WithID("test"))
			if err != nil {
				failures <- err
				return
			}
			for _, work := range []collective{team{g}.allReduce(64), team{g}.allToAll(64)} {
				if _, got := (team{g}).time(t.Context(), brief, Case{}, collective{func(context.Context) error { return nil }, work.intact}); !errors.Is(got, ErrPayload) {
					t.Errorf("rank %d did no work, and got %v", rank, got)
				}
				if _, got := (team{g}).time(t.Context(), brief, Case{}, work); got != nil {
					t.Errorf("rank %d did the work, and got %v", rank, got)
				}
			}
			failures <- g.Leave(t.Context())
		}()
	}
	for range size + 1 {
		if err := <-failures; err != nil {
			t.Error(err)
		}
	}
}
