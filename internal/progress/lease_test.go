package progress

import (
	"context"
	"runtime"
	"testing"

	"github.com/sennit-go/sennit/internal/lease"
)

func TestNoLeaseIsGivenWhileAGoroutineWantsTheLock(t *testing.T) {
	eachEngine(t, func(t *testing.T, ctx context.Context, e *Engine) {
		l, served := (*Lock)(e), make(chan struct{})
		l.Admit(new(lease.Table))
		l.Enter()
		if !l.PrepareLease(0) {
			t.Error("a lease was refused though nobody wanted the lock")
		}
		go func() {
			l.Lock()
			close(served)
			l.Unlock()
		}()
		for e.blocked.Load() == 0 && ctx.Err() == nil {
			runtime.Gosched()
		}
		if l.PrepareLease(0) {
			t.Error("a lease was given ahead of a goroutine")
		}
		l.Leave(false)
		<-served
	})
}
