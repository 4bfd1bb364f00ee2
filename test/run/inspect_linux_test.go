//go:build system

package run

import (
	"context"
	"testing"

	library "github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

func init() {
	roles["deadlock"] = func([]string) error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		g, err := job.Join(ctx, library.Config{Listen: ":0"})
		if err == nil {
			_, err = g.Recv(ctx, (g.Rank()+1)%g.Size(), 42, nil)
		}
		return err
	}
}

// The timeout is far above the time that the ranks take to start.
func TestTimeoutFindsADeadlockAcrossHosts(t *testing.T) {
	newCluster(t).run("--host", "alpha,beta,localhost", "--timeout", "12s", self, "play", "deadlock").
		want(124, " on alpha", " on beta", "ranks 0-2 wait on each other", "rank 1: receive from rank 2, tag 42")
}
