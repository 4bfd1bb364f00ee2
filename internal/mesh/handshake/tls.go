package handshake

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"math/big"
	"net"
	"sync"
	"syscall"
)

// throwaway is TLS for nodes that have no certificates. It vouches for nobody: the proofs that
// follow do, and they hold only if both ends have the same TLS session.
var throwaway = sync.OnceValues(func() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
		MinVersion:             tls.VersionTLS13,
	}, err
})

// startTLS uses the given settings, or with none a throwaway key. It gives 32 bytes that only the
// two ends of this TLS session know.
func (x *Exchange) startTLS(given *tls.Config, client bool, serverName string) (binding []byte, err error) {
	config := given.Clone()
	if x.certified = given != nil; x.certified {
		if config.MinVersion = tls.VersionTLS13; config.ServerName == "" {
			config.ServerName = serverName
		}
	} else if config, err = throwaway(); err != nil {
		return nil, err
	}
	start := tls.Server
	if client {
		start = tls.Client
	}
	conn := start(&recordReader{Conn: x.Conn}, config)
	if err := conn.Handshake(); err != nil {
		return nil, x.tlsVerdict(err)
	}
	state := conn.ConnectionState()
	if state.Version < tls.VersionTLS13 { // GetConfigForClient can undo MinVersion
		return nil, Reject("TLS 1.3 is required")
	}
	if binding, err = state.ExportKeyingMaterial("EXPORTER-sennit", nil, 32); err != nil {
		return nil, Reject("TLS: %w", err)
	}
	x.Conn = conn
	return binding, nil
}

// tlsVerdict tells a refusal by either side's TLS from a connection that merely broke. With
// throwaway keys there is nothing to refuse.
func (x *Exchange) tlsVerdict(err error) error {
	var errno syscall.Errno
	var timeout net.Error
	if !x.certified || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, net.ErrClosed) || errors.As(err, &errno) || errors.As(err, &timeout) && timeout.Timeout() {
		return err
	}
	return Reject("TLS: %w", err)
}

// A recordReader stops each read at the end of a TLS record. Package tls would read ahead, and keep
// the bytes that follow the handshake.
type recordReader struct {
	net.Conn
	header [5]byte // ends with the length of the body
	have   int     // of the header
	left   int     // of the body
}

func (r *recordReader) Read(b []byte) (int, error) {
	if r.left > 0 {
		n, err := r.Conn.Read(b[:min(len(b), r.left)])
		r.left -= n
		return n, err
	}
	n, err := r.Conn.Read(b[:min(len(b), len(r.header)-r.have)])
	if r.have += copy(r.header[r.have:], b[:n]); r.have == len(r.header) {
		r.have, r.left = 0, int(binary.BigEndian.Uint16(r.header[3:]))
	}
	return n, err
}
