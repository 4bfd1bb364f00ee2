package handshake

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

const secret = "a secret that is never sent"

func local(id byte) *Local {
	return &Local{ID: wire.ID{id}, Versions: Spoken, Secret: []byte(secret), Encrypt: settings.EncryptNever, Random: func(b []byte) { _, _ = rand.Read(b) }}
}

// A tap records what is written, and changes the byte at offset flip.
type tap struct {
	net.Conn
	written []byte
	flip    int
}

func (c *tap) Write(b []byte) (int, error) {
	b = bytes.Clone(b)
	if at := c.flip - len(c.written); at >= 0 && at < len(b) {
		b[at] ^= 1
	}
	c.written = append(c.written, b...)
	return c.Conn.Write(b)
}

// A script is a connection whose other end says fixed bytes.
type script struct {
	net.Conn
	said  io.Reader
	heard []byte
}

func (*script) LocalAddr() net.Addr          { return nil }
func (*script) RemoteAddr() net.Addr         { return nil }
func (c *script) Read(b []byte) (int, error) { return c.said.Read(b) }
func (c *script) Write(b []byte) (int, error) {
	c.heard = append(c.heard, b...)
	return len(b), nil
}

func noName(wire.ID) string { return "" }

func dial(conn net.Conn, l *Local, target Target) (verdict string, err error) {
	x, err := Dial(conn, l, target)
	if err == nil {
		err = x.Send("request")
	}
	if err == nil {
		err = x.Receive(&verdict)
	}
	return verdict, err
}

func accept(conn net.Conn, l *Local) (request string, err error) {
	x, err := Accept(conn, l, noName)
	if err == nil {
		err = x.Receive(&request)
	}
	if err == nil {
		err = x.Send("yes to " + request + " from " + x.Peer.String())
	}
	return request, err
}

type outcome struct {
	verdict  string
	errs     [2]error // the dialler's, then the acceptor's
	recorded [2][]byte
}

var untouched = [2]int{-1, -1}

func shake(dialler, acceptor *Local, target Target, flip [2]int) (o outcome) {
	near, far := net.Pipe()
	taps := [2]*tap{{Conn: near, flip: flip[0]}, {Conn: far, flip: flip[1]}}
	accepted := make(chan error)
	go func() {
		_, err := accept(taps[1], acceptor)
		_ = far.Close()
		accepted <- err
	}()
	o.verdict, o.errs[0] = dial(taps[0], dialler, target)
	_ = near.Close()
	o.errs[1] = <-accepted
	o.recorded = [2][]byte{taps[0].written, taps[1].written}
	return o
}

func TestTheSecretIsProvedAndNotSent(t *testing.T) {
	o := shake(local(1), local(2), Target{Expect: wire.ID{2}}, untouched)
	if o.errs != [2]error{} || o.verdict != "yes to request from 01000000" {
		t.Fatalf("got %q and %v", o.verdict, o.errs)
	}
	if bytes.Contains(bytes.Join(o.recorded[:], nil), []byte(secret)) {
		t.Error("the secret was sent")
	}
	if _, err := accept(&script{said: bytes.NewReader(o.recorded[0])}, local(2)); !errors.Is(err, errAltered) {
		t.Errorf("replaying the dialler gave %v", err)
	}
	if _, err := dial(&script{said: bytes.NewReader(o.recorded[1])}, local(1), Target{}); !errors.Is(err, errAltered) {
		t.Errorf("replaying the acceptor gave %v", err)
	}
}

func TestBothSidesGiveTheReason(t *testing.T) {
	for reason, edit := range map[string]func(*Local){
		"wrong secret":               func(l *Local) { l.Secret = []byte("another") },
		"requires a secret":          func(l *Local) { l.Secret = nil },
		"no common protocol version": func(l *Local) { l.Versions = Versions{Spoken.Most + 1, Spoken.Most + 2} },
	} {
		odd := local(1)
		edit(odd)
		for _, ends := range [][2]*Local{{odd, local(2)}, {local(2), odd}} {
			for side, err := range shake(ends[0], ends[1], Target{}, untouched).errs {
				if !errors.Is(err, errs.ErrRejected) || !strings.Contains(err.Error(), reason) {
					t.Errorf("side %d: got %v, want %s", side, err, reason)
				}
			}
		}
	}
}

func TestAnotherNodeGetsNoProof(t *testing.T) {
	o := shake(local(1), local(2), Target{Expect: wire.ID{3}}, untouched)
	if wrong, ok := errors.AsType[*WrongNodeError](o.errs[0]); !ok || wrong.Found != (wire.ID{2}) || len(o.recorded[0]) != helloBytes {
		t.Fatalf("got %v, after writing %d bytes", o.errs[0], len(o.recorded[0]))
	}
}

func TestEveryChangedByteIsNoticed(t *testing.T) {
	for side, recorded := range shake(local(1), local(2), Target{}, untouched).recorded {
		for at := range recorded {
			if length := helloBytes + 2*sha256.Size; at == length || at == length+1 {
				continue // a longer message is waited for, until the node's own limits end that
			}
			flip := untouched
			flip[side] = at
			if o := shake(local(1), local(2), Target{}, flip); o.errs[0] == nil {
				t.Errorf("side %d: a change to byte %d went unnoticed", side, at)
			} else if at >= 16 && at < helloBytes && errors.Is(errors.Join(o.errs[:]...), errWrongSecret) {
				t.Errorf("side %d: a change to byte %d was blamed on the secret", side, at)
			}
		}
	}
}

func TestAnEchoIsNotANode(t *testing.T) {
	conn := new(script)
	conn.said = readerFunc(func(b []byte) (int, error) { return copy(b, conn.heard), nil })
	if _, err := Dial(conn, local(1), Target{Expect: wire.ID{2}}); !errors.Is(err, ErrNotSennit) || !strings.Contains(err.Error(), "echoes") {
		t.Errorf("got %v", err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func FuzzStranger(f *testing.F) {
	for _, recorded := range shake(local(1), local(2), Target{}, untouched).recorded {
		f.Add(recorded)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, said []byte) {
		unread := bytes.NewReader(said)
		conn := &script{said: unread}
		if _, err := Accept(conn, local(2), noName); err == nil {
			t.Error("a dialler got in without the secret")
		}
		if read := len(said) - unread.Len(); read > helloBytes+2*sha256.Size {
			t.Errorf("%d bytes were read from a stranger", read)
		}
		if len(conn.heard) > helloBytes && !bytes.Equal(conn.heard[helloBytes+sha256.Size:], make([]byte, sha256.Size)) {
			t.Errorf("a stranger was told % x", conn.heard[helloBytes:])
		}
		if _, err := Dial(&script{said: bytes.NewReader(said)}, local(1), Target{}); err == nil {
			t.Error("an acceptor was believed without the secret")
		}
		x := &Exchange{Conn: &script{said: bytes.NewReader(said)}, key: []byte(rand.Text())}
		if x.Receive(new(any)) == nil {
			t.Error("a message was believed without the key")
		}
	})
}
