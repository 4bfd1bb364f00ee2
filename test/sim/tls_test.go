package sim

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"time"
)

// mutualTLS serves every node. Ed25519 signatures all have one length, so a seed still repeats.
var mutualTLS = func() *tls.Config {
	key := ed25519.NewKeyFromSeed(noise[:ed25519.SeedSize])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{"node"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), // virtual time starts in 2000
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	pool := x509.NewCertPool()
	pool.AddCert(must(x509.ParseCertificate(der)))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "node",
		CurvePreferences: []tls.CurveID{tls.X25519},
	}
}()
