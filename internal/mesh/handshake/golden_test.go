package handshake

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"testing"

	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

// fixed has an identity and nonces that count up.
func fixed(first byte, secret []byte, shm bool) *Local {
	count := func(b []byte, from byte) {
		for i := range b {
			b[i] = from + byte(i)
		}
	}
	l := &Local{Versions: Spoken, Secret: secret, Encrypt: settings.EncryptNever, Shm: shm, Random: func(b []byte) { count(b, first+0x80) }}
	count(l.ID[:], first)
	return l
}

func TestGoldenHandshake(t *testing.T) {
	pinned := golden.Open(t, "handshake")
	for name, c := range map[string]struct {
		secret []byte
		flags  bool
	}{"secret": {[]byte("golden"), false}, "reversed, with shared memory": {[]byte("golden"), true}, "no secret": {}} {
		conn := &script{said: bytes.NewReader(pinned.Bytes(name + ": acceptor"))}
		if got, err := dial(conn, fixed(0x10, c.secret, c.flags), Target{Reversed: c.flags}); err != nil || got != "yes to request from 10111213" {
			t.Errorf("%s: the dialler got %q: %v", name, got, err)
		}
		pinned.WantBytes(name+": dialler", conn.heard)

		conn = &script{said: bytes.NewReader(pinned.Bytes(name + ": dialler"))}
		if got, err := accept(conn, fixed(0x40, c.secret, c.flags)); err != nil || got != "request" {
			t.Errorf("%s: the acceptor got %q: %v", name, got, err)
		}
		pinned.WantBytes(name+": acceptor", conn.heard)
	}
	checkTLSBinding(t, pinned)
}

// TLS's own bytes are random, so this works the key out again from the pinned label.
func checkTLSBinding(t *testing.T, pinned *golden.File) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	dialler, acceptor := fixed(0x10, []byte("golden"), false), fixed(0x40, []byte("golden"), false)
	dialler.Encrypt, acceptor.Encrypt = settings.EncryptAuto, settings.EncryptAuto
	dialler.TLS = &tls.Config{InsecureSkipVerify: true}
	acceptor.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}, SessionTicketsDisabled: true}
	pinned.WantBytes("hello with TLS", newHello(dialler, 0, loopbackToken{})[:])

	near, far := net.Pipe()
	accepted := make(chan error)
	go func() {
		_, err := Accept(far, acceptor, noName)
		accepted <- errors.Join(err, far.Close())
	}()
	x, err := Dial(near, dialler, Target{})
	if err = errors.Join(err, near.Close(), <-accepted); err != nil {
		t.Fatal(err)
	}
	state := x.Conn.(*tls.Conn).ConnectionState()
	binding, err := state.ExportKeyingMaterial(pinned.Text("TLS exporter label"), nil, 32)
	mac := hmac.New(sha256.New, []byte("golden"))
	mac.Write(bytes.Join([][]byte{newHello(dialler, 0, loopbackToken{})[:], newHello(acceptor, 0, loopbackToken{})[:], binding}, nil))
	if err != nil || !bytes.Equal(mac.Sum(nil), x.key) {
		t.Errorf("the key is not bound to TLS as it was: %v", err)
	}
}
