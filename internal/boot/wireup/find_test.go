package wireup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
)

// mock gives the endpoint of a server that treats each connection so.
func mock(t *testing.T, treat func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { treat(conn); _ = conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func web(conn net.Conn) {
	_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
	_, _ = io.Copy(io.Discard, conn)
}

// version99 answers a hello with one of another node and version.
func version99(conn net.Conn) {
	hello := make([]byte, 64)
	_, _ = io.ReadFull(conn, hello)
	binary.LittleEndian.PutUint16(hello[8:], 99)
	binary.LittleEndian.PutUint16(hello[10:], 99)
	hello[16]++
	hello[32]++
	_, _ = conn.Write(hello)
	_, _ = io.Copy(io.Discard, conn)
}

func (f *fixture) newClient(rank int) *Client {
	return &Client{Node: newNode(f.T, "", secret), JobID: "job", Rank: rank, Size: 2}
}

func TestFindFailsOnlyIfEveryPlaceIsTaken(t *testing.T) {
	f := serve(t, "job", 2)
	taken := []string{mock(t, echo), mock(t, web), mock(t, version99)}
	for i, want := range []error{handshake.ErrNotSennit, handshake.ErrNotSennit, handshake.ErrVersion} {
		if _, err := f.newClient(1).Find(f.ctx, taken[i:i+1]); !errors.Is(err, want) || f.ctx.Err() != nil {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if peer, err := f.newClient(1).Find(f.ctx, append(taken, f.root.HostPort())); err != nil || peer.ID() != f.root.ID() {
		t.Errorf("found %v, %v", peer, err)
	}
}

func TestRootOfAnotherVersionIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	f := serve(t, "job", 2)
	_, err := f.newClient(1).Find(f.ctx, []string{mock(t, func(net.Conn) {}), mock(t, version99)})
	wantError(t, err, fmt.Sprintf("%d to %d, the other 99 to 99", handshake.Spoken.Least, handshake.Spoken.Most))
	if f.ctx.Err() != nil {
		t.Error("it waited")
	}
}

func TestRedirectorLeadsToTheRoot(t *testing.T) {
	f := serve(t, "job", 2)
	ctx, stop := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	defer stop()
	var endpoints []string
	for _, jobID := range []string{"other", "job", "job"} {
		node := newNode(t, "127.0.0.1:0", secret)
		running.Go(func() { ServeRedirects(node, jobID) })
		endpoints = append(endpoints, node.HostPort())
	}
	first := f.newClient(0)
	if err := first.CheckDuplicateRoot(ctx, endpoints[1]); err != nil {
		t.Errorf("a redirector counted as a duplicate: %v", err)
	}
	running.Go(func() { first.Publish(ctx, append(endpoints[:3:3], f.root.HostPort()), f.root.Addr()) })
	if peer, err := f.newClient(1).Find(ctx, endpoints); err != nil || peer.ID() != f.root.ID() {
		t.Errorf("found %v, %v", peer, err)
	}
}

func TestDialOutlastsBrokenHandshakes(t *testing.T) {
	f := serve(t, "job", 2)
	var attempts atomic.Int32
	endpoint := mock(t, func(conn net.Conn) {
		if attempts.Add(1) <= 20 {
			return
		}
		root, err := net.Dial("tcp", f.root.HostPort())
		if err != nil {
			t.Error(err)
			return
		}
		go func() { _, _ = io.Copy(root, conn); _ = root.Close() }()
		_, _ = io.Copy(conn, root)
	})
	node, err := sennit.New(sennit.Config{Secret: secret, Transports: "tcp"})
	if err != nil {
		t.Fatal(err)
	}
	defer CloseNode(node)
	id, _ := f.root.ID().MarshalText()
	if _, err := (&Client{Node: node}).Dial(f.ctx, string(id)+"@"+endpoint); err != nil {
		t.Error(err)
	}
}
