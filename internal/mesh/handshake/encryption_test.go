package handshake

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

// A placed connection has the addresses that one end of a TCP connection would see.
type placed struct {
	net.Conn
	local, remote string
}

func tcpAddr(text string) net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(text)) }

func (c placed) LocalAddr() net.Addr  { return tcpAddr(c.local) }
func (c placed) RemoteAddr() net.Addr { return tcpAddr(c.remote) }

// A route is the dialler's address and the acceptor's, as the first sees them and as the second does.
type route [4]string

var (
	loopback   = route{"127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:1", "127.0.0.1:2"}
	ownAddress = route{"10.0.0.1:1", "10.0.0.1:2", "[::ffff:10.0.0.1]:1", "[::ffff:10.0.0.1]:2"}
	tunnel     = route{"127.0.0.1:1", "127.0.0.1:3", "127.0.0.1:4", "127.0.0.1:2"}
	twoHosts   = route{"10.0.0.1:1", "10.0.0.2:2", "10.0.0.1:1", "10.0.0.2:2"}
)

// meet runs both sides. between stands on the path, and has the ends towards the dialler and the acceptor.
func meet(r route, dialler, acceptor settings.Encryption, between func(near, far net.Conn)) (x [2]*Exchange, failures [2]error) {
	first, near := net.Pipe()
	far, second := net.Pipe()
	ours, theirs := local(1), local(2)
	ours.Encrypt, theirs.Encrypt = dialler, acceptor
	go between(near, far)
	accepted := make(chan struct{})
	go func() {
		x[1], failures[1] = Accept(placed{second, r[3], r[2]}, theirs, noName)
		_ = second.Close()
		close(accepted)
	}()
	x[0], failures[0] = Dial(placed{first, r[0], r[1]}, ours, Target{})
	_ = first.Close()
	<-accepted
	return x, failures
}

func relay(near, far net.Conn) {
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go pass(near, far)
	pass(far, near)
}

func TestWhichLinksAreEncrypted(t *testing.T) {
	const plain, sealed, refused = "plain", "encrypted", "refused"
	onLoopback := plain
	if kernel() == "" {
		onLoopback = sealed
	}
	for _, c := range []struct {
		route route
		a, b  settings.Encryption
		want  string
	}{
		{loopback, settings.EncryptAuto, settings.EncryptAuto, onLoopback}, {ownAddress, settings.EncryptAuto, settings.EncryptAuto, onLoopback}, {tunnel, settings.EncryptAuto, settings.EncryptAuto, sealed}, {twoHosts, settings.EncryptAuto, settings.EncryptAuto, sealed},
		{loopback, settings.EncryptAuto, settings.EncryptAlways, sealed}, {twoHosts, settings.EncryptAlways, settings.EncryptAlways, sealed}, {twoHosts, settings.EncryptNever, settings.EncryptNever, plain},
		{twoHosts, settings.EncryptAuto, settings.EncryptNever, refused}, {tunnel, settings.EncryptAuto, settings.EncryptNever, refused}, {loopback, settings.EncryptAlways, settings.EncryptNever, refused},
	} {
		for _, modes := range [][2]settings.Encryption{{c.a, c.b}, {c.b, c.a}} {
			x, failures := meet(c.route, modes[0], modes[1], relay)
			for side, err := range failures {
				got := plain
				if errors.Is(err, errs.ErrRejected) && strings.Contains(err.Error(), "SENNIT_ENCRYPT=never") {
					got = refused
				} else if err != nil {
					got = err.Error()
				} else if x[side].Encrypted() {
					got = sealed
				}
				if got != c.want {
					t.Errorf("%v with %v: side %d is %s, want %s", c.route, modes, side, got, c.want)
				}
			}
		}
	}
}

// passHellos carries one hello each way, after edit has seen it.
func passHellos(near, far net.Conn, edit func(*hello)) bool {
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		h, err := readHello(ends[0])
		if err != nil {
			return false
		}
		edit(h)
		_, _ = ends[1].Write(h[:])
	}
	return true
}

func TestNobodyTalksTheEndsDownToPlainText(t *testing.T) {
	// Each end believes that the path is loopback, and is shown its own token.
	tokens := []loopbackToken{tokenOf(tcpAddr(tunnel[2]), tcpAddr(tunnel[3])), tokenOf(tcpAddr(tunnel[0]), tcpAddr(tunnel[1]))}
	for name, edit := range map[string]func(*hello){
		"tokens": func(h *hello) { copy(h[48:], tokens[0][:]); tokens = tokens[1:] },
		"never":  func(h *hello) { h[12] |= flagNever },
	} {
		_, failures := meet(tunnel, settings.EncryptAuto, settings.EncryptAuto, func(near, far net.Conn) {
			passHellos(near, far, edit)
			relay(near, far)
		})
		if failures[0] == nil || failures[1] == nil {
			t.Errorf("with forged %s, got %v", name, failures)
		}
	}
}

func TestAProofDoesNotPassBetweenTLSSessions(t *testing.T) {
	config, err := throwaway()
	if err != nil {
		t.Fatal(err)
	}
	_, failures := meet(twoHosts, settings.EncryptAuto, settings.EncryptAuto, func(near, far net.Conn) {
		if passHellos(near, far, func(*hello) {}) {
			relay(tls.Server(near, config), tls.Client(far, config))
		}
	})
	if !errors.Is(failures[0], errWrongSecret) || !errors.Is(failures[1], errWrongSecret) {
		t.Errorf("got %v", failures)
	}
}

func TestTheHandshakeTakesNothingThatFollowsIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	ours, theirs := local(1), local(2)
	ours.Encrypt, theirs.Encrypt = settings.EncryptAlways, settings.EncryptAlways
	written := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			_, err = accept(conn, theirs)
			_, late := conn.Write([]byte("what follows"))
			err = errors.Join(err, late, conn.Close())
		}
		written <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	seen := &tap{Conn: conn, flip: -1}
	x, err := Dial(seen, ours, Target{Expect: wire.ID{2}})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(x.Send("request"), <-written, x.Receive(new(string))); err != nil {
		t.Fatal(err)
	}
	if rest, err := io.ReadAll(conn); string(rest) != "what follows" || bytes.Contains(seen.written, []byte("request")) {
		t.Errorf("after the handshake came %q and %v, and it wrote %q", rest, err, seen.written)
	}
}
