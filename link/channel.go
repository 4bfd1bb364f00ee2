package link

// HeaderBytes is the size of a frame with no payload.
const HeaderBytes = 32

// Header is the start of a frame. A channel carries it unchanged.
type Header [HeaderBytes]byte

// Capabilities say what a channel can do. Only AheadBytes may change while it is in use.
type Capabilities struct {
	// MaxPayloadBytes is the longest payload of a frame, and at least 2 KiB. A message that is longer
	// than this, or than 64 KiB, goes by bulk moves. It must be the same at both ends.
	MaxPayloadBytes int
	// AheadBytes is the longest message whose bulk data may be sent before the receiver asks for it.
	// Leave it zero if a round trip is cheap, or if bulk data can overtake frames.
	AheadBytes int
	// Queue is nil if a frame that Send has taken reaches the peer even if this process then exits.
	Queue Queue
	// Resends says that the channel can lose frames on the way, and keeps them to send again. It then
	// writes the protocol's acknowledgements itself, and stays open until the peer's last frame.
	Resends bool
}

// A Channel carries all of one session's traffic.
type Channel interface {
	// Capabilities is called when the channel is attached, and for each large message.
	Capabilities() Capabilities
	// Send copies one frame: h, then payload, then parts. It reports false if there is no room. The
	// session then says so in Flush, and tries again after [Session.Schedule].
	Send(h *Header, payload []byte, parts [][]byte) bool
	// Flush follows the session's work. The channel writes what it has queued, and calls
	// [Host.WantMove] if [Session.Transfers] has data to send. If stuck is set, a frame waits for room,
	// and bulk data must not take it. Flush reports whether it wrote anything.
	Flush(stuck bool) bool
	// Release gives a buffer back to its owner, as its message has finished or been cancelled. When it
	// returns, the channel does not touch that memory again. It may wait for its own move with
	// [Host.Drain], but never for the peer.
	Release(b *Buffer)
	// Confirmed gives the peer's latest count of messages from [Session.Received], if the channel
	// carries that by itself, or else zero.
	Confirmed() uint64
	// Tick is called a few times a second. It reports whether the peer has shown life since the last.
	Tick() (heard bool)
	// Finish sends the session's last frame, after all the others. It is never refused for want of room.
	Finish(last *Header)
	// Close ends the channel, and calls [Host.Closed]. It may come in the middle of a call to the session.
	// Unless the channel Resends, the frames that it has taken must still reach the peer, in the
	// background if need be: the last of them may be this end's goodbye.
	Close()
}

// A Queue is the part of a channel that keeps frames, and writes them later. Its Send never refuses
// one. A small send completes when the channel reports its frame to [Session.Transmitted].
type Queue interface {
	// Room reports whether the queue should take frames that can wait. If not, the channel calls
	// [Session.Schedule] when that changes.
	Room() bool
	// Len gives the bytes of the frames that it keeps.
	Len() int
	// Hold offers to skip the next Flush, as a message of n bytes may be followed by more. A channel
	// that reports true flushes the session at its next Poll.
	Hold(n int) bool
	// ResentBytes counts what has been written more than once.
	ResentBytes() uint64
}

// Traffic is what a link has carried.
type Traffic struct {
	// BytesSent and BytesReceived include headers.
	BytesSent, BytesReceived uint64
}

// A Poller is a link as the node's progress engine sees it. A link is either hot, and will be polled,
// or armed, and calls [Host.Wake] when it has work.
type Poller interface {
	// Poll delivers a bounded amount of what has come, calls [Session.Flush], and reports whether
	// anything moved.
	Poll() bool
	// Arm asks for a wake-up at the next work. It reports false if there is some already.
	Arm() bool
	// Disarm says that wake-ups are not needed for now.
	Disarm()
	// Drain delivers all that has come, bulk data included, before the peer is given up.
	Drain()
}

// Host is the node as one link sees it.
type Host interface {
	// Heat asks for a Poll, because the link has more to write, or now waits for room.
	Heat()
	// WantMove asks for the link's [Mover] to be run. Until it has, Arm must report false, and each Poll
	// must ask again.
	WantMove()
	// Drain returns once the link's Move, if one is under way, has returned.
	Drain()
	// Wake is an armed link's wake-up. Call it from a goroutine of the link's own, without the lock.
	Wake()
	// Closed says that the link is out of use. err is why it broke, or nil if it was closed.
	Closed(err error)
}
