// Package handshake opens a connection: it agrees on a version, starts TLS if the link needs it, and
// has each side prove the shared secret. docs/internals/protocol.md has the bytes.
//
//	dialler                acceptor
//	hello      ->
//	           <-          hello
//	       (TLS handshake)
//	proof      ->
//	           <-          proof, or zeros if the dialler's was wrong
//	request    ->                                 these two belong to package mesh,
//	           <-          verdict                and are signed with a key made above
//
// Until the dialler has proved itself, every message has a fixed size, and the acceptor has said
// nothing that depends on the secret.
package handshake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/wire"
)

// Versions is a range of protocol versions, both ends included.
type Versions struct{ Least, Most uint16 }

// Spoken is the range that this build speaks.
var Spoken = Versions{2, 2}

const (
	magic      = "\x89SENNIT\n"
	helloBytes = 64
)

const (
	flagTLS      = 1 << iota // this node requires certificates
	flagNoAuth               // this node has no secret
	flagReversed             // the dialler will be the TLS server
	flagShm                  // this node accepts shared memory
	flagAlways               // SENNIT_ENCRYPT=always
	flagNever                // SENNIT_ENCRYPT=never
)

// ErrNotSennit reports that the other end speaks some other protocol.
var ErrNotSennit = errors.New("it does not speak Sennit's protocol")

// ErrVersion reports that the two nodes are of releases that cannot talk.
var ErrVersion = errors.New("no common protocol version")

// WrongNodeError reports that an address leads to another node than the one expected.
type WrongNodeError struct{ Found wire.ID }

func (e *WrongNodeError) Error() string {
	return fmt.Sprintf("it answers as another node, %v", e.Found)
}

// A hello has the same size in every version, and the same layout as far as the nonce:
//
//	0      8      10    12     16  32     48             64
//	magic  least  most  flags  id  nonce  loopback token
type hello [helloBytes]byte

func newHello(l *Local, flags uint32, token loopbackToken) *hello {
	h := new(hello)
	if l.TLS != nil {
		flags |= flagTLS
	}
	if l.Secret == nil {
		flags |= flagNoAuth
	}
	if l.Shm {
		flags |= flagShm
	}
	flags |= map[settings.Encryption]uint32{settings.EncryptAlways: flagAlways, settings.EncryptNever: flagNever}[l.Encrypt]
	copy(h[:], magic)
	binary.LittleEndian.PutUint16(h[8:], l.Versions.Least)
	binary.LittleEndian.PutUint16(h[10:], l.Versions.Most)
	binary.LittleEndian.PutUint32(h[12:], flags)
	copy(h[16:], l.ID[:])
	l.Random(h[32:48])
	copy(h[48:], token[:])
	return h
}

// readHello fails at the first byte that is not the magic's, without waiting for the rest.
func readHello(r io.Reader) (*hello, error) {
	h := new(hello)
	for have := 0; have < helloBytes; {
		n, err := r.Read(h[have:])
		have += n
		if checked := min(have, len(magic)); string(h[:checked]) != magic[:checked] {
			if have >= len(magic) && h.nearlyMagic() {
				return nil, helloError{ErrNotSennit}
			}
			return nil, ErrNotSennit
		}
		if err != nil && have < helloBytes {
			return nil, err
		}
	}
	if h.id() == (wire.ID{}) {
		return nil, ErrNotSennit
	}
	return h, nil
}

// nearlyMagic tells a hello that was damaged from another protocol's bytes.
func (h *hello) nearlyMagic() bool {
	wrong := 0
	for i := range len(magic) {
		if h[i] != magic[i] {
			wrong++
		}
	}
	return wrong == 1
}

func (h *hello) id() wire.ID          { return wire.ID(h[16:32]) }
func (h *hello) token() loopbackToken { return loopbackToken(h[48:]) }
func (h *hello) has(flag uint32) bool { return binary.LittleEndian.Uint32(h[12:])&flag != 0 }

func (h *hello) versions() Versions {
	return Versions{binary.LittleEndian.Uint16(h[8:]), binary.LittleEndian.Uint16(h[10:])}
}

// Reject makes the error for a handshake that would fail the same way every time.
func Reject(format string, args ...any) error {
	return fmt.Errorf("%w: %w", errs.ErrRejected, fmt.Errorf(format, args...))
}

// A helloError is a verdict on the other side's hello, which nothing has authenticated yet.
type helloError struct{ error }

func (e helloError) Unwrap() error { return e.error }

// RestsOnHello reports whether a hello that was damaged on its way could have given this error.
func RestsOnHello(err error) bool {
	return errors.As(err, new(helloError)) || errors.As(err, new(*WrongNodeError))
}

// agree checks that two nodes can talk. Both work out the same answer.
func agree(ours, theirs *hello) error {
	a, b := ours.versions(), theirs.versions()
	switch {
	case min(a.Most, b.Most) < max(a.Least, b.Least):
		return Reject("%w: this node speaks %d to %d, the other %d to %d", ErrVersion, a.Least, a.Most, b.Least, b.Most)
	case ours.has(flagTLS) && !theirs.has(flagTLS):
		return Reject("this node requires TLS certificates, and the other has none")
	case !ours.has(flagTLS) && theirs.has(flagTLS):
		return Reject("the other node requires TLS certificates, and this one has none (see SENNIT_TLS_CERT)")
	case ours.has(flagNoAuth) && !theirs.has(flagNoAuth):
		return Reject("the other node requires a secret, and this one runs without (SENNIT_AUTH=none)")
	case !ours.has(flagNoAuth) && theirs.has(flagNoAuth):
		return Reject("this node requires a secret, and the other runs without (SENNIT_AUTH=none)")
	}
	return nil
}
