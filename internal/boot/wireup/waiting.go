package wireup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
)

// outlast gives a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return extended, func() { stop(); cancel() }
}

// CloseNode closes a root's or a client's node. Every message that matters has been flushed or answered
// by then, so it ignores a goodbye that is not acknowledged in time.
func CloseNode(node *sennit.Node) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = node.Close(ctx)
}

// Cause gives the cause of a context that has ended, as an error that matches its Err too.
func Cause(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), context.Cause(ctx))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func longer(pause time.Duration) time.Duration { return min(pause+pause/2, mostPause) }
