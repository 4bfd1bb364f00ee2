package call_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit/call"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/tap"
)

func TestGoldenMessages(t *testing.T) {
	tapped := tap.New(t, "sennit/call/1", golden.Open(t, "messages"))
	server, client, entered := call.NewServer(tapped.Far, call.Config{}), call.NewClient(tapped.Near, tapped.Peer), make(chan struct{}, 1)
	server.Handle("echo", echo)
	server.Handle("fail", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("why") })
	server.Handle("panic", func(context.Context, []byte) ([]byte, error) { panic("why") })
	server.Handle("wait", func(ctx context.Context, _ []byte) ([]byte, error) {
		entered <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	must(t, server.Start())

	ping := []byte("ping")
	try := func(ctx context.Context, entry, name string, want error) {
		t.Helper()
		wantError(t, take(t, start(ctx, client, name, ping)), want)
		tapped.Want(entry)
	}
	try(t.Context(), "call", "echo", nil)
	long, cancel := context.WithTimeout(t.Context(), 1000*time.Hour)
	defer cancel()
	try(long, "call with 1,000 hours left", "echo", nil)
	must(t, client.Notify(tapped.Ctx, "echo", ping))
	must(t, client.Flush(tapped.Ctx))
	tapped.Want("one-way message")
	try(t.Context(), "failure", "fail", call.ErrFailed)
	try(t.Context(), "panic", "panic", call.ErrPanic)
	try(t.Context(), "unknown name", "none", call.ErrUnknown)

	brief, cancel := context.WithCancel(t.Context())
	result := start(brief, client, "wait", ping)
	tapped.Want("call to be cancelled")
	take(t, entered)
	cancel()
	wantError(t, take(t, result), context.Canceled)
	tapped.Want("cancel")

	must(t, server.Shutdown(tapped.Ctx))
	try(t.Context(), "shut down", "echo", call.ErrShutdown)
}
