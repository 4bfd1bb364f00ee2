package suite

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
)

// An authority has one certificate, for 127.0.0.1, which signs itself.
type authority struct {
	pair tls.Certificate
	pool *x509.CertPool
}

func newAuthority(t *testing.T) authority {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "suite"
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	a := authority{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, x509.NewCertPool()}
	a.pool.AddCert(leaf)
	return a
}

func (a authority) mutual() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.pair}, RootCAs: a.pool, ClientCAs: a.pool, ClientAuth: tls.RequireAndVerifyClientCert}
}

func (a authority) setFiles(t *testing.T) {
	key, err := x509.MarshalPKCS8PrivateKey(a.pair.PrivateKey)
	must(t, err)
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: a.pair.Certificate[0]}
	for variable, block := range map[string]*pem.Block{
		"SENNIT_TLS_CERT": certificate, "SENNIT_TLS_CA": certificate, "SENNIT_TLS_KEY": {Type: "PRIVATE KEY", Bytes: key},
	} {
		path := filepath.Join(t.TempDir(), "pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		t.Setenv(variable, path)
	}
}

func withTLS(config *tls.Config) func(*sennit.Config) {
	return func(c *sennit.Config) { c.TLS = config }
}

func TestTLS(t *testing.T) {
	ca := newAuthority(t)
	each(t, func(t *testing.T, s setup) {
		s.NoTimers = true
		a := s.node(t, withTLS(&tls.Config{RootCAs: ca.pool}))
		b := s.node(t, withTLS(&tls.Config{Certificates: []tls.Certificate{ca.pair}}))
		ab, ba := connect(t, a, b)
		equal(t, "encrypted", ab.Stats().TLS && ba.Stats().TLS, s.Transport == "tcp")
		exchange(t, ab, ba)
		if s.Transport == "tcp" && s.Progress == "adaptive" {
			sendThresholds(t, ab, ba, b)
		}
		ctx := deadline(t)
		other := background(func() error { return rally(&child{ctx: ctx, peer: ba}, 3, 200, 1) })
		must(t, errors.Join(rally(&child{ctx: ctx, peer: ab}, 3, 200, 0), <-other))
	})
}

func TestMutualTLS(t *testing.T) {
	eachTransport(t, func(t *testing.T, s setup) {
		ca, stranger := newAuthority(t), newAuthority(t)
		b := s.node(t, withTLS(ca.mutual()))
		for name, config := range map[string]*tls.Config{
			"no TLS":                nil,
			"no certificate":        {RootCAs: ca.pool},
			"a strange signature":   {RootCAs: ca.pool, Certificates: []tls.Certificate{stranger.pair}},
			"an untrusted server":   {RootCAs: stranger.pool, Certificates: []tls.Certificate{ca.pair}},
			"another server's name": {RootCAs: ca.pool, Certificates: []tls.Certificate{ca.pair}, ServerName: "other.invalid"},
		} {
			t.Run(name, func(t *testing.T) {
				err := errOf(s.node(t, withTLS(config)).Dial(deadline(t), b.Addr()))
				is(t, err, sennit.ErrRejected)
				mentions(t, err, "TLS")
			})
		}
		guesser := s.node(t, withTLS(ca.mutual()), func(c *sennit.Config) { c.Secret = "b04f72d9e5a1863c47f0e29d5b6a81c3" })
		mentions(t, errOf(guesser.Dial(deadline(t), b.Addr())), "wrong secret")
		ab, ba := connect(t, s.node(t, withTLS(ca.mutual())), b)
		exchange(t, ab, ba)
	})
}

func TestTLSFromFiles(t *testing.T) {
	s := setup{Transport: "tcp"}
	newAuthority(t).setFiles(t)
	p := s.pair(t)
	equal(t, "encrypted", p.ab.Stats().TLS, true)
	exchange(t, p.ab, p.ba)
	closeAndExit(t, s, []int{1, 3 << 20, 0, 16 << 10}, true)
	newAuthority(t).setFiles(t)
	stranger := s.node(t)
	is(t, errOf(stranger.Dial(p.ctx, p.b.Addr())), sennit.ErrRejected)
	is(t, errOf(p.b.Dial(p.ctx, stranger.Addr())), sennit.ErrRejected)
}
