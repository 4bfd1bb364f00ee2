package call_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
)

// Each has more calls than the window holds, and some too large to be sent at once.
func TestCallsToAFrozenServer(t *testing.T) {
	for _, transport := range transports {
		for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
			t.Run(transport+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				ctx := bounded(t)
				client, process := startChild(t, transport)
				must(t, process.Signal(syscall.SIGSTOP))
				eventually(t, "it stalled", func() bool { return client.Peer().Health() == sennit.Stalled })

				brief, cancel := context.WithCancel(ctx)
				abandoned := start(brief, client, "echo", make([]byte, 1<<20))
				eventually(t, "the call began", func() bool { return client.Unanswered("echo") == 1 })
				cancel()
				wantError(t, take(t, abandoned), context.Canceled)

				var results []<-chan error
				for i := range call.WindowCalls + 20 {
					results = append(results, start(ctx, client, "echo", make([]byte, i%10/9<<17)))
				}
				eventually(t, "the window filled", func() bool { return client.Unanswered("echo") == call.WindowCalls })
				must(t, process.Signal(signal))
				for _, result := range results {
					err := take(t, result)
					if signal == syscall.SIGCONT {
						must(t, err)
					} else if lost, _ := errors.AsType[*sennit.LostError](err); lost == nil || lost.Cause == nil {
						t.Fatalf("got %v, want a LostError with its evidence", err)
					}
				}
				eventually(t, "the window emptied", func() bool { return client.Unanswered("echo") == 0 })
			})
		}
	}
}
