package handshake

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/sennit-go/sennit/internal/wire"
)

// Local is this node's side of every handshake.
type Local struct {
	ID       wire.ID
	Versions Versions
	Secret   []byte // nil for no authentication
	TLS      *tls.Config
	Shm      bool
	Random   func([]byte)
}

// Call is what a dialler knows beforehand.
type Call struct {
	// Expect is the node that must answer, or zero for any.
	Expect wire.ID
	// ServerName is checked against the acceptor's certificate, unless the TLS settings have one.
	ServerName string
	// Reversed makes the dialler the TLS server. A node that redials the peer that first dialled it
	// keeps its role that way, and needs no more certificates than the first link did.
	Reversed bool
}

// Exchange is a connection on which both sides have proved themselves.
type Exchange struct {
	// Conn is the connection given, or a *tls.Conn over it.
	Conn     net.Conn
	Peer     wire.ID
	PeerShm  bool
	Reversed bool

	key     []byte
	dialler bool
}

// Dial is the dialler's side.
func Dial(conn net.Conn, local *Local, call Call) (*Exchange, error) {
	var flags uint32
	if call.Reversed {
		flags = flagReversed
	}
	ours := newHello(local, flags)
	if _, err := conn.Write(ours[:]); err != nil {
		return nil, err
	}
	theirs, err := readHello(conn)
	if err != nil {
		return nil, err
	}
	if call.Expect != (wire.ID{}) && theirs.id() != call.Expect {
		return nil, &WrongNodeError{Found: theirs.id()}
	}
	if err := agree(ours, theirs); err != nil {
		return nil, err
	}
	x := &Exchange{Conn: conn, Peer: theirs.id(), PeerShm: theirs.has(flagShm), Reversed: call.Reversed, dialler: true}
	if err := x.secure(local, !call.Reversed, call.ServerName, ours, theirs); err != nil {
		return nil, err
	}
	// A TLS server judges our certificate after our side of its handshake is over. If it has hung
	// up over that, this write may fail, and only the read gives the reason.
	_, _ = x.Conn.Write(x.sign("dialler proof", nil))
	if ok, err := x.readProof("acceptor proof"); err != nil {
		return nil, tlsVerdict(err)
	} else if !ok {
		return nil, errWrongSecret
	}
	return x, nil
}

var errWrongSecret = Reject("wrong secret: the two nodes do not share one (see SENNIT_SECRET)")

// Accept is the acceptor's side. greeted is called once a hello has come. It gives the server name
// to expect of that node if the roles are reversed.
func Accept(conn net.Conn, local *Local, greeted func(wire.ID) (serverName string)) (*Exchange, error) {
	theirs, err := readHello(conn)
	if err != nil {
		return nil, err
	}
	serverName := greeted(theirs.id())
	ours := newHello(local, 0)
	if _, err := conn.Write(ours[:]); err != nil {
		return nil, err
	}
	if err := agree(ours, theirs); err != nil {
		return nil, err
	}
	x := &Exchange{Conn: conn, Peer: theirs.id(), PeerShm: theirs.has(flagShm), Reversed: theirs.has(flagReversed)}
	if err := x.secure(local, x.Reversed, serverName, theirs, ours); err != nil {
		return nil, err
	}
	if ok, err := x.readProof("dialler proof"); err != nil {
		return nil, err
	} else if !ok {
		_, _ = x.Conn.Write(make([]byte, sha256.Size)) // a courtesy
		return nil, errWrongSecret
	}
	if _, err := x.Conn.Write(x.sign("acceptor proof", nil)); err != nil {
		return nil, err
	}
	return x, nil
}

// secure starts TLS if there is any, and makes the key. That depends on both hellos and on the TLS
// session, so a proof is good for this connection alone.
func (x *Exchange) secure(local *Local, client bool, serverName string, dialler, acceptor *hello) error {
	mac := hmac.New(sha256.New, local.Secret)
	mac.Write(dialler[:])
	mac.Write(acceptor[:])
	if local.TLS != nil {
		config := local.TLS.Clone()
		config.MinVersion = tls.VersionTLS13
		if config.ServerName == "" {
			config.ServerName = serverName
		}
		start := tls.Server
		if client {
			start = tls.Client
		}
		conn := start(x.Conn, config)
		if err := conn.Handshake(); err != nil {
			return tlsVerdict(err)
		}
		state := conn.ConnectionState()
		if state.Version < tls.VersionTLS13 { // GetConfigForClient can undo MinVersion
			return Reject("TLS 1.3 is required")
		}
		binding, err := state.ExportKeyingMaterial("EXPORTER-sennit", nil, sha256.Size)
		if err != nil {
			return Reject("TLS: %w", err)
		}
		mac.Write(binding)
		x.Conn = conn
	}
	x.key = mac.Sum(nil)
	return nil
}

// tlsVerdict tells a refusal by either side's TLS from a connection that merely broke.
func tlsVerdict(err error) error {
	var errno syscall.Errno
	var timeout net.Error
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, net.ErrClosed) || errors.As(err, &errno) || errors.As(err, &timeout) && timeout.Timeout() {
		return err
	}
	return Reject("TLS: %w", err)
}

func (x *Exchange) sign(label string, body []byte) []byte {
	mac := hmac.New(sha256.New, x.key)
	fmt.Fprintf(mac, "%s\x00%s", label, body)
	return mac.Sum(nil)
}

func (x *Exchange) readProof(label string) (bool, error) {
	proof := make([]byte, sha256.Size)
	if _, err := io.ReadFull(x.Conn, proof); err != nil {
		return false, err
	}
	return hmac.Equal(proof, x.sign(label, nil)), nil
}
