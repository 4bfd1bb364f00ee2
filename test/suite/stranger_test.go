package suite

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/wire"
)

func visit(t *testing.T, network, at string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, at)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func wantHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the node has not hung up")
	}
}

func strangersWords() map[string][]byte {
	huge := wire.Header{Kind: wire.Data, Len: 1<<32 - 1}
	hello := append([]byte("\x89SENNIT\n\x01\x00\x01\x00\x00\x00\x00\x00"), payload(1, 48)...)
	return map[string][]byte{
		"HTTP":                        []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"one byte":                    {'G'},
		"random bytes":                payload(99, 1<<20),
		"a huge length":               huge.Append(nil),
		"a hello, then a huge length": append(hello, bytes.Repeat([]byte{0xff}, 1<<10)...),
	}
}

func TestStrangersAreTurnedAway(t *testing.T) {
	p := setup{Transport: "tcp"}.pair(t)
	words, before := strangersWords(), liveHeap()
	for range 20 {
		for _, said := range words {
			conn := visit(t, "tcp", p.b.HostPort())
			_, _ = conn.Write(said) // it may hang up first
			wantHangUp(t, conn)
			must(t, conn.Close())
		}
	}
	if grown := liveHeap() - before; grown > 1<<20 {
		t.Errorf("strangers left %d bytes behind", grown)
	}
	equal(t, "peers", len(p.b.Peers()), 1)
	exchange(t, p.ab, p.ba)
	cb, bc := p.third(t)
	exchange(t, cb, bc)
}

var reportHeap = newRole("reportHeap", func(c *child) error {
	c.say(c.node.Addr())
	c.say(c.node.HostPort())
	for {
		c.hear()
		c.say(liveHeap())
	}
})

func TestSilentConnectionsCostLittleAndKeepNobodyOut(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		s.NoTimers = true // so no time limit can be what lets a real peer in
		p := s.spawn(t, reportHeap)
		addr, at := p.hear(), p.hear()
		p.tell()
		before := p.hearNumber()
		oldest := visit(t, "tcp", at)
		for i := range 700 {
			must(t, errOf(visit(t, "tcp", at).Write([]byte("\x89SENNIT\n")[:i%8])))
		}
		wantHangUp(t, oldest)
		peer, err := s.node(t).Dial(p.ctx, addr)
		must(t, err)
		must(t, errors.Join(errOf(peer.Ping(p.ctx)), errOf(p.peer.Ping(p.ctx))))
		p.tell()
		if grown := p.hearNumber() - before; grown > 16<<20 {
			t.Errorf("silent connections cost %d bytes", grown)
		}
	})
}

// prove runs the handshake for a made-up node that knows the secret.
func prove(t *testing.T, conn net.Conn, id byte) {
	t.Helper()
	local := &handshake.Local{ID: wire.ID{id}, Versions: handshake.Spoken, Secret: []byte(secret), Random: func([]byte) {}}
	x, err := handshake.Dial(conn, local, handshake.Target{})
	must(t, err)
	var verdict struct{ Status string }
	must(t, errors.Join(x.Send(map[string]int{"mine": 1}), x.Receive(&verdict)))
	equal(t, "verdict", verdict.Status, "ok")
}

func dialedFrame() []byte { return (&wire.Header{Kind: wire.Dialed, Seq: 1}).Append(nil) }

// corruptFrames gives what no correct peer sends after dialedFrame.
func corruptFrames() map[string][]byte {
	frame := func(h wire.Header, payload ...byte) []byte { return append(h.Append(nil), payload...) }
	ones := bytes.Repeat([]byte{0xff}, 16)
	return map[string][]byte{
		"unknown kind":       frame(wire.Header{Kind: 200, Seq: 2}),
		"huge length":        frame(wire.Header{Kind: wire.Eager, Len: 1<<32 - 1, Seq: 2}),
		"gap":                frame(wire.Header{Kind: wire.Eager, Seq: 9}),
		"no credit":          frame(wire.Header{Kind: wire.Eager, Seq: 2, Space: 77}),
		"huge announcement":  frame(wire.Header{Kind: wire.Announce, Len: 8, Seq: 2}, ones[:8]...),
		"impossible credit":  frame(wire.Header{Kind: wire.Credit, Len: 16, Seq: 2}, ones...),
		"impossible receipt": frame(wire.Header{Kind: wire.Ack, Seq: 1 << 40}),
	}
}

// failsAlone checks that corrupt ends the peer that has just proved itself to p.b, and no other.
func failsAlone(t *testing.T, p *pair, corrupt func()) {
	t.Helper()
	faulty, err := p.b.Accept(p.ctx)
	must(t, err)
	recv := faulty.StartRecv(1, nil)
	corrupt()
	err = errOf(recv.Wait(p.ctx))
	is(t, err, sennit.ErrPeerLost)
	mentions(t, err, "protocol violation", faulty.ID().String())
	exchange(t, p.ab, p.ba)
}

func TestCorruptFramesFailOnlyThatPeer(t *testing.T) {
	p, id := setup{Transport: "tcp"}.pair(t), byte(0)
	for name, frame := range corruptFrames() {
		t.Run(name, func(t *testing.T) {
			id++
			conn := visit(t, "tcp", p.b.HostPort())
			prove(t, conn, id)
			must(t, errOf(conn.Write(dialedFrame())))
			failsAlone(t, p, func() { must(t, errOf(conn.Write(frame))) })
			wantHangUp(t, conn)
		})
	}
}

func TestDialingSomethingElse(t *testing.T) {
	listener, err := net.Listen("tcp", loopback)
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	served := background(func() error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		_, err = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the node hangs up
		return errors.Join(err, conn.Close())
	})
	is(t, errOf(plain.node(t).Dial(deadline(t), listener.Addr().String())), handshake.ErrNotSennit)
	must(t, <-served)
}
