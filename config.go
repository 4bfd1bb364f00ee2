package sennit

import (
	"crypto/tls"
	"log/slog"
	"time"
)

// Config sets up a node. Apart from Listen and Logger, a field that is zero takes its value from
// the environment variable named beside it, or else its default.
type Config struct {
	// Listen is the "host:port" to accept connections at. An empty host means every interface, and
	// port 0 any free one. If Listen is empty the node only dials, and cannot be redialled.
	Listen string

	// Transports is "shm", "tcp" or, by default, "shm,tcp". It may also name "rdma", if the program imports that
	// package, and links that have been added with [github.com/sennit-go/sennit/link.Register].
	// Those are set up over TCP and fall back on it, so they imply "tcp". Shared memory still comes first
	// if it is named. SENNIT_TRANSPORTS.
	Transports string

	// Interfaces limits TCP to a list of names, globs and CIDR ranges, such as "eth*,10.0.0.0/8".
	// An entry that starts with ^ excludes. The default, all, should work anywhere: a path is used
	// only once it has proved to lead to the right node. SENNIT_INTERFACES.
	Interfaces string

	// Ports is the range, such as "7000-7099", to take a port from when that of Listen is 0.
	// SENNIT_PORTS.
	Ports string

	// Advertise lists places, as "host" or "host:port", at which peers can reach the listener
	// though no interface here has them, as behind NAT. SENNIT_ADVERTISE.
	Advertise string

	// Progress says how a caller waits. "adaptive", the default, spins briefly and then sleeps.
	// "block" never spins, which adds a wake-up to each message's latency. "poll" never sleeps,
	// which takes a core while any call waits. SENNIT_PROGRESS.
	Progress string

	// BufferBytes bounds all that the node holds: messages that no receive has taken, and those
	// kept for resending. At the bound, senders wait. Memory is taken only as it is needed. The
	// default is 256 MiB, and the least 1 MiB. SENNIT_BUFFER.
	BufferBytes int

	// PoolBytes bounds the memory of the buffers that the node has made, for [Node.Alloc] and
	// [Peer.Take], wherever on this host they are now. At the bound, those calls fail. The default is
	// half of the host's memory, or of the control group's limit if that is less. SENNIT_POOL.
	PoolBytes int

	// LostAfter is how long a peer may be [Unreachable] before it is [Lost]. Raising it rides out
	// longer network faults, and delays the news of a dead host as much. The default is 30 s, and
	// less than 1.4 s acts as that. SENNIT_LOST_AFTER.
	LostAfter time.Duration

	// StallLimit is how long a peer may be [Stalled] before it is [Lost]. By default there is no
	// limit. SENNIT_STALL_LIMIT.
	StallLimit time.Duration

	// Secret must be the same on both ends of a connection. It is proved, never sent. One that is
	// short or follows a pattern is refused: use 16 random bytes or more, written out as text. The
	// default is a private file in the user's configuration directory, made on first use. SENNIT_SECRET.
	Secret string

	// NoAuth lets in anyone who can reach the listener and also runs with NoAuth. SENNIT_AUTH=none.
	NoAuth bool

	// Encrypt says which TCP links are encrypted, which needs no certificates. "auto", the default, is
	// all but those that the handshake proves to be loopback, and "always" is those too. "never" is
	// faster between hosts, must be set on both ends, and lets anyone on the path read and forge
	// messages. Shared memory is not encrypted. SENNIT_ENCRYPT.
	Encrypt string

	// TLS has nodes check each other's certificates as well as the secret, with TLS 1.3, and encrypts
	// every TCP link. The node that dialled first is the client on all of a peer's links.
	// SENNIT_TLS_CERT, SENNIT_TLS_KEY and SENNIT_TLS_CA set up mutual TLS from files.
	TLS *tls.Config

	// Logger is told of lost peers, resumed links and rejected connections. Its handler must not
	// call the node. With none, the library prints nothing.
	Logger *slog.Logger
}
