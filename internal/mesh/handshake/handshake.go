package handshake

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

// Local is this node's side of every handshake.
type Local struct {
	ID       wire.ID
	Versions Versions
	Secret   []byte      // nil for no authentication
	TLS      *tls.Config // the user's certificates, if any
	Encrypt  settings.Encryption
	Shm      bool
	Random   func([]byte)
}

// Target is what a dialler knows beforehand.
type Target struct {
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

	hellos    [sha256.Size]byte // their digest
	key       []byte
	dialler   bool
	encrypted bool
	certified bool // TLS is with the user's certificates
}

// Dial is the dialler's side.
func Dial(conn net.Conn, local *Local, target Target) (*Exchange, error) {
	var flags uint32
	if target.Reversed {
		flags = flagReversed
	}
	ours := newHello(local, flags, tokenOf(conn.LocalAddr(), conn.RemoteAddr()))
	if _, err := conn.Write(ours[:]); err != nil {
		return nil, err
	}
	theirs, err := readHello(conn)
	if err != nil {
		return nil, err
	}
	if *theirs == *ours {
		return nil, errEcho
	}
	if target.Expect != (wire.ID{}) && theirs.id() != target.Expect {
		return nil, &WrongNodeError{Found: theirs.id()}
	}
	if err := agree(ours, theirs); err != nil {
		return nil, helloError{err}
	}
	x := &Exchange{Conn: conn, Peer: theirs.id(), PeerShm: theirs.has(flagShm), Reversed: target.Reversed, dialler: true}
	if err := x.secure(local, target.ServerName, ours, theirs); err != nil {
		return nil, err
	}
	// A TLS server checks our certificate after our side of its handshake is over. If it has hung
	// up over that, this write may fail, and only the read gives the reason.
	_ = x.prove(x.sign("dialler proof", nil))
	if err := x.checkProof(); errors.Is(err, errWrongSecret) || errors.Is(err, errAltered) {
		return nil, err
	} else if err != nil {
		return nil, x.tlsVerdict(err)
	}
	return x, nil
}

var (
	errWrongSecret = Reject("wrong secret: the two nodes do not share one (see SENNIT_SECRET)")
	errAltered     = errors.New("a handshake message was changed on its way")
	errEcho        = fmt.Errorf("%w: it echoes what it is sent", ErrNotSennit)
)

// Accept is the acceptor's side. greeted is called once a hello has come. It gives the server name
// to expect of that node if the roles are reversed.
func Accept(conn net.Conn, local *Local, greeted func(wire.ID) (serverName string)) (*Exchange, error) {
	theirs, err := readHello(conn)
	if err != nil {
		return nil, err
	}
	serverName := greeted(theirs.id())
	ours := newHello(local, 0, tokenOf(conn.RemoteAddr(), conn.LocalAddr()))
	if _, err := conn.Write(ours[:]); err != nil {
		return nil, err
	}
	if err := agree(ours, theirs); err != nil {
		return nil, err
	}
	x := &Exchange{Conn: conn, Peer: theirs.id(), PeerShm: theirs.has(flagShm), Reversed: theirs.has(flagReversed)}
	if err := x.secure(local, serverName, ours, theirs); err != nil {
		return nil, err
	}
	if err := x.checkProof(); err != nil {
		if errors.Is(err, errWrongSecret) || errors.Is(err, errAltered) {
			_ = x.prove(make([]byte, sha256.Size)) // from which the dialler learns which it was
		}
		return nil, err
	}
	if err := x.prove(x.sign("acceptor proof", nil)); err != nil {
		return nil, err
	}
	return x, nil
}

// secure starts TLS if the link needs it, and makes the key. That depends on both hellos and on the
// TLS session, so a proof is good for this connection alone.
func (x *Exchange) secure(local *Local, serverName string, ours, theirs *hello) (err error) {
	_, shm := x.Conn.LocalAddr().(*net.UnixAddr)
	if x.encrypted = !shm; x.encrypted && local.TLS == nil {
		if x.encrypted, err = encrypts(ours, theirs); err != nil {
			return helloError{err}
		}
	}
	var binding []byte
	if x.encrypted || local.TLS != nil {
		if binding, err = x.startTLS(local.TLS, x.dialler != x.Reversed, serverName); err != nil {
			return err
		}
	}
	hellos := slices.Concat(theirs[:], ours[:])
	if x.dialler {
		hellos = slices.Concat(ours[:], theirs[:])
	}
	mac := hmac.New(sha256.New, local.Secret)
	mac.Write(hellos)
	mac.Write(binding)
	x.hellos, x.key = sha256.Sum256(hellos), mac.Sum(nil)
	return nil
}

// Encrypted reports whether the link that follows the handshake is.
func (x *Exchange) Encrypted() bool { return x.encrypted }

// Detach ends the handshake on conn, and gives the socket that carries on from it, encrypted if
// that was agreed. Call it once. It closes conn if it fails.
func (x *Exchange) Detach(conn tcp.Conn) (tcp.Socket, error) {
	socket, err := conn.Detach()
	if err != nil {
		_ = conn.Close() // the first error says more
	} else if x.encrypted {
		socket = tcp.Encrypt(socket, x.sign(role(x.dialler)+" records", nil), x.sign(role(!x.dialler)+" records", nil))
	}
	return socket, err
}

func role(dialler bool) string {
	if dialler {
		return "dialler"
	}
	return "acceptor"
}

func (x *Exchange) sign(label string, body []byte) []byte {
	mac := hmac.New(sha256.New, x.key)
	fmt.Fprintf(mac, "%s\x00%s", label, body)
	return mac.Sum(nil)
}

// prove sends a digest of the hellos, by which the other side tells damage to them from a wrong
// secret, and then the proof.
func (x *Exchange) prove(proof []byte) error {
	_, err := x.Conn.Write(slices.Concat(x.hellos[:], proof))
	return err
}

// checkProof gives errWrongSecret or errAltered for a proof that came and does not hold.
func (x *Exchange) checkProof() error {
	var said [2 * sha256.Size]byte
	if _, err := io.ReadFull(x.Conn, said[:]); err != nil {
		return err
	}
	if [sha256.Size]byte(said[:]) != x.hellos {
		return errAltered
	}
	if !hmac.Equal(said[sha256.Size:], x.sign(role(!x.dialler)+" proof", nil)) {
		return errWrongSecret
	}
	return nil
}
