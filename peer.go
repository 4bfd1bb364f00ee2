package sennit

import (
	"context"
	"time"

	"github.com/sennit-go/sennit/internal/node"
)

// Tag labels a message, so that a receive can choose it. Every value is the caller's to use.
type Tag uint64

// Info describes a message. After a failed receive it still names the peer, tag and length of the
// message that was matched, if one was.
type Info struct {
	// Peer is the sender, or for a send the receiver.
	Peer *Peer
	// Tag is the message's own, with any bits that the receive ignored.
	Tag Tag
	// Len is the size of the whole message in bytes, even if the buffer was too small.
	Len int
}

func publicInfo(i node.Info) Info { return Info{Peer: (*Peer)(i.Peer), Tag: Tag(i.Tag), Len: i.Len} }

// withInfo converts the result of call. The compiler counts a call to a parameter as cheap, so a method
// written with this is inlined into its caller, closure and all, where one written plainly is too large.
func withInfo(call func() (node.Info, error)) (Info, error) {
	info, err := call()
	return publicInfo(info), err
}

// Peer is a node's connection to another node. It outlives any one socket. Its messaging methods
// work in the default space; [Space] has the others, such as wildcards and unknown sizes.
type Peer node.Peer

// ID gives the other node's identity.
func (p *Peer) ID() ID { return (*node.Peer)(p).ID() }

// Send sends buf with a tag. A nil error means that buf is the caller's again, and that the message
// has left this process: on a healthy link, an exit or a kill now loses nothing. [Peer.Flush] says
// that it has arrived.
//
// A message of up to 16 KiB does not wait for its receive, unless the peer already buffers all
// that it will. One of over 64 KiB always does. If ctx ends first, the message arrives whole or not
// at all.
func (p *Peer) Send(ctx context.Context, tag Tag, buf []byte) error {
	return (*node.Peer)(p).DefaultSpace().Send(ctx, (*node.Peer)(p), uint64(tag), buf, nil)
}

// Recv receives the earliest message with this tag into buf. If buf is too small it fails with
// [ErrTruncated], and the message stays receivable, as it does if ctx ends; but see
// [Space.DiscardTruncated]. After any error, buf's contents are unspecified.
//
// Messages that arrived whole stay receivable after the peer has closed or died. Recv fails with
// [ErrPeerClosed] or [ErrPeerLost] when none matches, or when an earlier one that matches was lost.
func (p *Peer) Recv(ctx context.Context, tag Tag, buf []byte) (Info, error) {
	return withInfo(func() (node.Info, error) {
		return (*node.Peer)(p).DefaultSpace().Recv(ctx, node.Match{Peer: (*node.Peer)(p), Tag: uint64(tag)}, buf, nil)
	})
}

// StartSend starts a [Peer.Send]. buf is Sennit's until the request completes or is abandoned.
func (p *Peer) StartSend(tag Tag, buf []byte) Request {
	return Request((*node.Peer)(p).DefaultSpace().StartSend((*node.Peer)(p), uint64(tag), buf))
}

// StartRecv starts a [Peer.Recv]. buf is Sennit's until the request completes or is abandoned.
func (p *Peer) StartRecv(tag Tag, buf []byte) Request {
	return Request((*node.Peer)(p).DefaultSpace().StartRecv(node.Match{Peer: (*node.Peer)(p), Tag: uint64(tag)}, buf))
}

// Flush waits until every message sent or started before, in any space, has reached the other
// process, which may not have received it yet. A message that waits for its receive keeps Flush
// waiting too, and so does a put that is not yet in the peer's memory. The error is an [*UndeliveredError].
func (p *Peer) Flush(ctx context.Context) error { return (*node.Peer)(p).Flush(ctx) }

// Ping gives the time of one round trip to the other process. Its node answers by itself, and a
// [Stalled] one keeps Ping waiting.
func (p *Peer) Ping(ctx context.Context) (time.Duration, error) { return (*node.Peer)(p).Ping(ctx) }

// Close finishes the sends that have started, says goodbye, and waits for the answer. It closes
// the peer for every holder, so a library closes only its own [Space].
//
// A nil error means that everything sent has reached the other process. A message that waits for
// its receive keeps Close waiting until it is received, the other side closes too, or ctx ends;
// then an [*UndeliveredError] counts what was not delivered. Close frees the links either way, and
// calling it again gives the same result.
//
// Messages that have arrived whole stay receivable, and take up the node's buffer, until
// [Peer.Abort] or [Node.Close].
func (p *Peer) Close(ctx context.Context) error { return (*node.Peer)(p).Close(ctx) }

// Abort ends the connection at once, and drops the messages that wait here. Messages on their way
// may be lost. The other side sees [ErrPeerLost].
func (p *Peer) Abort() { (*node.Peer)(p).Abort() }

// Done is closed when the peer is [Lost] or [Closed].
func (p *Peer) Done() <-chan struct{} { return (*node.Peer)(p).Done() }

// Err is nil until [Peer.Done] is closed, and then a [*LostError] or a [*ClosedError].
func (p *Peer) Err() error { return (*node.Peer)(p).Err() }
