package link

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"sync"
)

// MaxOfferBytes is the longest offer or answer. A longer one is discarded, and counts as declined.
const MaxOfferBytes = 512

// A Connector sets up the connections of a registered link.
//
// Two nodes first connect and authenticate over TCP. The dialler sends an offer for each link that
// its SENNIT_TRANSPORTS names. The acceptor answers one, the first in its own list that does not decline,
// and each side then opens its [Endpoint]. If there is no answer, the session uses TCP. Otherwise TCP
// stays beside the link, to tell a slow peer from one that is cut off or has exited.
//
// Offers and answers are authenticated, and encrypted if TCP is. What the link carries is neither,
// unless the link sees to that.
//
// Both methods are called without the node's lock, from many goroutines. An error declines. They must
// return promptly when ctx ends, and the endpoint must not depend on ctx after that.
type Connector interface {
	// Offer prepares the dialler's end, and gives what the acceptor needs to reach it.
	Offer(ctx context.Context) (end Endpoint, offer []byte, err error)
	// Answer prepares the acceptor's end. One offer may come several times, but at most one of the
	// endpoints that answer it is opened.
	Answer(ctx context.Context, offer []byte) (end Endpoint, answer []byte, err error)
}

// An Endpoint is one end of a connection that may yet be made. Exactly one of its methods is called, once.
type Endpoint interface {
	// Open starts the connection, given the other end's offer or answer. It must not call session or
	// host yet. The acceptor opens first, and may send before the dialler has opened, which it may never do.
	//
	// If Open fails, it frees the endpoint. The acceptor's failure declines; the dialler's loses the peer.
	Open(remote []byte, session Session, host Host) (Conn, error)
	// Discard frees an endpoint that is not needed.
	Discard()
}

// A Conn is the only link of its session, and is not replaced if it breaks. It reports a break to
// [Host.Closed], from Poll, Drain or Complete, once it has delivered all that came. It is then polled no
// more, but its Channel is called until Close, and the peer is lost with that cause.
//
// Sennit does not time out a link whose peer still answers over TCP, so the link must find its own breaks.
// Arm may be called again on a Conn that is armed.
type Conn interface {
	Channel
	Poller
	Mover
	// Traffic gives the counts so far.
	Traffic() Traffic
}

var registry = struct {
	sync.Mutex
	connectors map[string]Connector
}{connectors: map[string]Connector{}}

// Register adds a link, usually from its package's init. A node uses it only if its SENNIT_TRANSPORTS or
// Config.Transports has the name, which is up to 32 lower-case letters and digits. Register panics if
// the name is malformed or taken, or if connector is nil.
func Register(name string, connector Connector) {
	registry.Lock()
	defer registry.Unlock()
	switch {
	case !regexp.MustCompile(`^[a-z0-9]{1,32}$`).MatchString(name):
		panic(fmt.Sprintf("link: the name %q is not 1 to 32 lower-case letters and digits", name))
	case name == "shm" || name == "tcp" || name == "rdma" || name == "self" || registry.connectors[name] != nil:
		panic(fmt.Sprintf("link: the name %q is taken", name))
	case connector == nil:
		panic(fmt.Sprintf("link: the connector of %q is nil", name))
	}
	registry.connectors[name] = connector
}

// Registered gives the links that have been registered, by name.
func Registered() map[string]Connector {
	registry.Lock()
	defer registry.Unlock()
	return maps.Clone(registry.connectors)
}
