package tcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachSocket gives a socket of each kind, and the plain connection at its other end.
func eachSocket(t *testing.T, test func(t *testing.T, s Socket, other Conn, again func())) {
	for name, detach := range map[string]func(Conn) (Socket, error){
		"detached": Conn.Detach,
		"pumped":   func(c Conn) (Socket, error) { return Pump(c, c), nil },
	} {
		t.Run(name, func(t *testing.T) { withSocket(t, detach, test) })
	}
}

func withSocket(t *testing.T, detach func(Conn) (Socket, error), test func(t *testing.T, s Socket, other Conn, again func())) {
	listener, err := System{}.Listen(netip.MustParseAddr("127.0.0.1"), 0)
	must(t, err)
	near, err := System{}.Dial(t.Context(), listener.Addr())
	must(t, err)
	far, err := listener.Accept()
	limit := time.Now().Add(time.Minute)
	must(t, errors.Join(err, listener.Close()))
	must(t, far.SetDeadline(limit))
	s, err := detach(near)
	must(t, err)
	defer s.Wait()
	defer s.Close(false)
	defer func() { _ = far.Close() }()
	test(t, s, far, func() {
		if runtime.Gosched(); time.Now().After(limit) {
			t.Fatal("nothing moves")
		}
	})
}

func TestBytesComeBackInOrderWithNoBlocking(t *testing.T) {
	out := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(out) // it never fails
	some := func(b []byte) [][]byte {
		b = b[:min(len(b), 1+rand.N(8<<rand.N(16)))]
		return slices.Collect(slices.Chunk(b, 1+len(b)/3))
	}
	eachSocket(t, func(t *testing.T, s Socket, other Conn, again func()) {
		in, sent, got := make([]byte, len(out)), 0, 0
		if n, err := s.Read(some(in)); n != 0 || err != nil {
			t.Fatalf("with nothing to read, got %d and %v", n, err)
		}
		go func() { _, _ = io.CopyN(other, other, int64(len(out))) }() // a failure shows as a stall
		for ; got < len(in); again() {
			if sent < len(out) {
				n, err := s.Write(some(out[sent:]))
				must(t, err)
				sent += n
			}
			n, err := s.Read(some(in[got:]))
			must(t, err)
			got += n
		}
		if !bytes.Equal(in, out) {
			t.Fatal("the bytes differ")
		}
	})
}

func TestUnsentCountsWhatTheOtherEndHasNoRoomFor(t *testing.T) {
	eachSocket(t, func(t *testing.T, s Socket, other Conn, again func()) {
		written := 0
		for block, n := [][]byte{make([]byte, 1<<16)}, 1; n > 0; written += n {
			var err error
			n, err = s.Write(block)
			must(t, err)
		}
		if unsent := s.Unsent(); unsent == 0 || unsent > written {
			t.Fatalf("with nobody reading, %d of %d bytes are unsent", unsent, written)
		}
		_, err := io.CopyN(io.Discard, other, int64(written))
		must(t, err)
		for s.Unsent() > 0 {
			again()
		}
	})
}

func TestTheEndComesAfterTheData(t *testing.T) {
	eachSocket(t, func(t *testing.T, s Socket, other Conn, again func()) {
		_, err := other.Write([]byte("last words"))
		must(t, errors.Join(err, other.Close()))
		var got []byte
		for buf, n := make([]byte, 3), 0; err == nil; again() {
			n, err = s.Read([][]byte{buf})
			got = append(got, buf[:n]...)
		}
		if string(got) != "last words" || err != io.EOF {
			t.Fatalf("got %q, then %v", got, err)
		}
	})
}
