// Package tap stands between two nodes, passes on their messages in one space, and checks those
// against a golden transcript. As both ends are real, one run shows that the pinned bytes are
// produced and that they are understood.
//
// A transcript's line is > for a message from the near node, or < for one from the far; its tag in
// 16 hex digits; and its payload. That is in hex, unless it is JSON or has over 1,024 bytes, when it
// is shown as "N bytes". Only the order of each direction is checked.
package tap

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/golden"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// Tap is three nodes in a row.
type Tap struct {
	// Ctx bounds the test.
	Ctx       context.Context
	Near, Far *sennit.Node
	// Peer is the near node's, and seems to it to be the far node.
	Peer *sennit.Peer

	t          testing.TB
	transcript *golden.File
	heard      map[byte]chan string
}

// New makes the nodes, which last until the test ends.
func New(t testing.TB, space string, transcript *golden.File) *Tap {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	var relays sync.WaitGroup
	t.Cleanup(func() { cancel(); relays.Wait() })
	start := func() *sennit.Node {
		node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { cancel(); _ = node.Close(ctx) }) // what is still on its way is not wanted
		return node
	}
	dial := func(from, to *sennit.Node) *sennit.Peer {
		peer, err := from.Dial(ctx, to.Addr())
		if err != nil {
			t.Fatal(err)
		}
		return peer
	}
	p, middle := &Tap{Ctx: ctx, Near: start(), Far: start(), t: t, transcript: transcript}, start()
	p.Peer = dial(p.Near, middle)
	near, far := dial(middle, p.Near), dial(middle, p.Far)
	p.heard = map[byte]chan string{'>': make(chan string, 1024), '<': make(chan string, 1024)}
	relays.Go(func() { p.relay(middle.Space(space), near, far, '>') })
	relays.Go(func() { p.relay(middle.Space(space), far, near, '<') })
	return p
}

func (p *Tap) relay(space *sennit.Space, from, to *sennit.Peer, direction byte) {
	for {
		payload, info, err := space.RecvNew(p.Ctx, sennit.Match{Peer: from, Ignore: sennit.AnyTag}, 1<<30)
		if err != nil {
			return
		}
		shown := fmt.Sprintf("%x", payload)
		if len(payload) > 1024 {
			shown = fmt.Sprint(len(payload), " bytes")
		} else if len(payload) > 0 && payload[0] == '{' {
			// Lines of JSON are shown as they are, and any bytes after them in hex.
			shown = ""
			for line := range bytes.Lines(payload) {
				if line[0] != '{' {
					break
				}
				shown += string(line)
			}
			shown += fmt.Sprintf("%x", payload[len(shown):])
		}
		p.heard[direction] <- fmt.Sprintf("%c %016x %s", direction, uint64(info.Tag), shown)
		space.StartSend(to, info.Tag, payload) // a large one must not hold up the rest
	}
}

// Want waits for the messages of one entry of the transcript.
func (p *Tap) Want(name string) {
	p.t.Helper()
	for _, pinned := range p.transcript.Lines(name) {
		select {
		case got := <-p.heard[pinned[0]]:
			if !golden.Matches(pinned, got) {
				p.t.Errorf("a message of %q has changed. It was:\n%s\nand is:\n%s", name, pinned, got)
			}
		case <-p.Ctx.Done():
			p.t.Fatalf("a message of %q never came: %s", name, pinned)
		}
	}
}
