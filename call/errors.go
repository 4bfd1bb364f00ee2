package call

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sennit-go/sennit"
)

// The kinds of [Error], to branch on with errors.Is.
var (
	// ErrFailed means that the handler returned an error.
	ErrFailed = errors.New("the handler failed")
	// ErrPanic means that the handler panicked. The server carries on.
	ErrPanic = errors.New("the handler panicked")
	// ErrUnknown means that the server has no handler with that name.
	ErrUnknown = errors.New("no such handler")
	// ErrShutdown means that the server has shut down, and the call did not run. The error also
	// matches [sennit.ErrPeerClosed], as does that of a call to a node that has closed.
	ErrShutdown = errors.New("the server has shut down")
	// ErrOverloaded means that this node has 16,384 unanswered calls to the peer, over all its
	// clients and names. The call did not run.
	ErrOverloaded = errors.New("too many calls from this node")
	// ErrTooLarge means that the request is over [Config.MaxRequestBytes], and did not run, or that
	// the reply is over [Client.MaxReplyBytes].
	ErrTooLarge = errors.New("message too large")
	// ErrMalformed means that a request or a reply could not be decoded.
	ErrMalformed = errors.New("malformed message")
)

var statusErrors = [statuses]error{
	statusFailed:     ErrFailed,
	statusPanic:      ErrPanic,
	statusUnknown:    ErrUnknown,
	statusShutdown:   ErrShutdown,
	statusOverloaded: ErrOverloaded,
	statusTooLarge:   ErrTooLarge,
	statusMalformed:  ErrMalformed,
	statusExpired:    context.DeadlineExceeded,
	statusCanceled:   context.Canceled,
}

// An Error is an answer other than a reply. A call that gets no answer fails with the error of its
// context or its peer.
type Error struct {
	// Peer is the server's node.
	Peer sennit.ID
	// Name is the handler's.
	Name string
	// Kind is one of this package's errors, or a context's if the server saw the call end first.
	Kind error
	// Text is the handler's error or panic value: its first 1,024 bytes, with whatever is not
	// printable escaped.
	Text string
}

// Error names the handler, the peer, the kind and the text.
func (e *Error) Error() string {
	text := fmt.Sprintf("calling %q on peer %v: %v", e.Name, e.Peer, e.Kind)
	if e.Text != "" {
		text += ": " + e.Text
	}
	return text
}

// Unwrap gives the kind.
func (e *Error) Unwrap() error { return e.Kind }

// Is makes a shutdown match [sennit.ErrPeerClosed].
func (e *Error) Is(target error) bool {
	return target == sennit.ErrPeerClosed && e.Kind == ErrShutdown
}

func clip(text string) []byte { return []byte(text[:min(len(text), maxTextBytes)]) }

// printable makes a peer's text safe for a terminal or a log.
func printable(text []byte) string {
	var b strings.Builder
	for text = text[:min(len(text), maxTextBytes)]; len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(string(text[:size]))
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}
