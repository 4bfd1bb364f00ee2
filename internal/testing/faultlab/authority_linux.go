package faultlab

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"time"
)

// An authority signs certificates, and keeps them in files for the length of a trial.
type authority struct {
	t           *Trial
	dir, file   string
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

func (t *Trial) newAuthority() *authority {
	dir, err := os.MkdirTemp("", "faultlab")
	t.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	a := &authority{t: t, dir: dir}
	a.certificate, a.key = a.sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	a.file = a.write("CERTIFICATE", a.certificate.Raw)
	return a
}

// issue gives the environment of a node with a certificate of its own.
func (a *authority) issue() []string {
	certificate, key := a.sign(&x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature})
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	a.t.check(err)
	return []string{
		"SENNIT_TLS_CERT=" + a.write("CERTIFICATE", certificate.Raw),
		"SENNIT_TLS_KEY=" + a.write("PRIVATE KEY", encoded),
		"SENNIT_TLS_CA=" + a.file,
	}
}

// sign makes the first certificate sign itself.
func (a *authority) sign(template *x509.Certificate) (*x509.Certificate, ed25519.PrivateKey) {
	public, key, err := ed25519.GenerateKey(nil)
	a.t.check(err)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	a.t.check(err)
	certificate, err := x509.ParseCertificate(raw)
	a.t.check(err)
	return certificate, key
}

func (a *authority) write(kind string, content []byte) string {
	file, err := os.CreateTemp(a.dir, "*.pem")
	a.t.check(err)
	a.t.check(errors.Join(pem.Encode(file, &pem.Block{Type: kind, Bytes: content}), file.Close()))
	return file.Name()
}
