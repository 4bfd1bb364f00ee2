package stream_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/tap"
	"github.com/sennit-go/sennit/stream"
)

func TestGoldenFrames(t *testing.T) {
	tapped := tap.New(t, "sennit/stream/1", golden.Open(t, "frames"))
	p, ctx := &pair{TB: t}, tapped.Ctx
	config := stream.Config{WindowBytes: 128 << 10, MaxMessageBytes: 8 << 20, Backlog: 1}
	listener, err := config.Listen(tapped.Far, "test")
	p.check(err)
	_, err = stream.Config{MaxStreams: 1}.Listen(tapped.Far, "lone")
	p.check(err)

	near, err := config.Open(ctx, tapped.Near, tapped.Peer, "test")
	p.check(err)
	far, err := listener.Accept(ctx)
	p.check(err)
	tapped.Want("open")

	written := make(chan error, 1)
	pass := func(name string, parts ...[]byte) {
		t.Helper()
		go func() { written <- near.Write(ctx, parts...) }()
		got, err := far.Read(ctx)
		p.check(err)
		if p.check(<-written); !slices.EqualFunc(got, parts, bytes.Equal) {
			t.Errorf("%s: the message was changed", name)
		}
		tapped.Want(name)
	}
	pass("inline", []byte("ab"), nil, []byte("cde"))
	pass("prepaid", make([]byte, 64<<10), []byte("ab"))
	tapped.Want("credit")
	pass("offered", make([]byte, 200000))

	many := slices.Repeat([][]byte{make([]byte, 64<<10)}, 65)
	brief, cancel := context.WithCancel(ctx)
	go func() { written <- near.Write(brief, many...) }()
	tapped.Want("held")
	cancel()
	p.want(<-written, context.Canceled)
	tapped.Want("revoke")

	p.check(near.CloseWrite())
	tapped.Want("finish")
	p.check(near.Close(ctx))
	tapped.Want("close")
	_, err = far.Read(ctx)
	p.want(err, io.EOF)

	refused := func(name, listener string) {
		t.Helper()
		_, err := config.Open(ctx, tapped.Near, tapped.Peer, listener)
		p.want(err, stream.ErrRefused)
		tapped.Want(name)
	}
	refused("refuse: no listener", "none")
	near, err = config.Open(ctx, tapped.Near, tapped.Peer, "test")
	p.check(err)
	tapped.Want("open another")
	refused("refuse: backlog", "test")
	refused("refuse: streams", "lone")

	far, err = listener.Accept(ctx)
	p.check(err)
	pass("fetch", many...)
	near.Abort()
	tapped.Want("abort")
	_, err = far.Read(ctx)
	p.want(err, stream.ErrAborted)

	p.check(tapped.Near.Space("sennit/stream/1").Send(ctx, tapped.Peer, 0, []byte{0}))
	tapped.Want("quit")
}
