package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Buffer is memory that peers on this host can map. Between such peers, [Peer.Give] and [Peer.Lend] copy
// nothing, a [Peer.Send] of over 64 KiB of it is copied once, and a [Region] in it is reached by loads and
// stores. With any other peer, the same calls copy.
//
// A Buffer is the caller's until it is released or given away. It outlasts its peer and its node.
type Buffer node.Buffer

// Alloc gives a buffer of size zeros. All its memory is there, so touching it cannot fail. If it does not fit
// within [Config.PoolBytes], or in what the host and the control group have left, the error is [ErrNoRoom].
func (n *Node) Alloc(size int) (*Buffer, error) {
	b, err := (*node.Node)(n).Alloc(size, true)
	return (*Buffer)(b), err
}

// AllocUnzeroed is [Node.Alloc] for a caller that will write every byte. It saves the time to clear the
// buffer, which may still have the contents of an earlier one of this node.
func (n *Node) AllocUnzeroed(size int) (*Buffer, error) {
	b, err := (*node.Node)(n).Alloc(size, false)
	return (*Buffer)(b), err
}

// Bytes gives the buffer's memory, or nil once it has been released or given away. Do not use the slice after
// that: the memory may be another buffer's, or gone.
func (b *Buffer) Bytes() []byte { return (*node.Buffer)(b).Bytes() }

// ReadOnly reports whether the memory has been lent, by this node or to it, so that nobody may write to it. A
// borrower's write faults.
func (b *Buffer) ReadOnly() bool { return (*node.Buffer)(b).ReadOnly() }

// Release ends the caller's use of the buffer. Its memory is reused, or goes back to the system, once nobody
// holds it. Release panics if the buffer has been released or given away.
func (b *Buffer) Release() { (*node.Buffer)(b).Release() }

// Give sends b as a message with a tag. On nil, b is no longer the caller's, and the message has left this process
// as for [Peer.Send]. After an error, b is still the caller's. A b that is spent gives [ErrSpent].
//
// A peer on this host gets the memory itself. Give waits for its node to map that, the first time. It may also wait for
// the receive, if the peer has yet to take earlier buffers: that keeps a fast giver from getting far ahead.
func (p *Peer) Give(ctx context.Context, tag Tag, b *Buffer) error {
	return (*node.Peer)(p).DefaultSpace().Give(ctx, (*node.Peer)(p), uint64(tag), (*node.Buffer)(b), false, nil)
}

// Lend is [Peer.Give] that leaves b the caller's, to read, lend again and release. Once the lending has
// begun, nobody may write to b, even if it then fails. All the peers on this host that take it share the one copy.
func (p *Peer) Lend(ctx context.Context, tag Tag, b *Buffer) error {
	return (*node.Peer)(p).DefaultSpace().Give(ctx, (*node.Peer)(p), uint64(tag), (*node.Buffer)(b), true, nil)
}

// Take receives the earliest message with this tag as a buffer, which the caller must release or give. One that was
// given or lent on this host is not copied. Any other goes into a new buffer; if that fails with [ErrNoRoom], the
// message stays receivable. Otherwise Take is like [Peer.Recv], which can also receive what was given.
func (p *Peer) Take(ctx context.Context, tag Tag) (*Buffer, Info, error) {
	return (*Space)((*node.Peer)(p).DefaultSpace()).Take(ctx, Match{Peer: p, Tag: tag})
}

// Give is [Peer.Give] in this space.
func (s *Space) Give(ctx context.Context, to *Peer, tag Tag, b *Buffer) error {
	return (*node.Space)(s).Give(ctx, (*node.Peer)(to), uint64(tag), (*node.Buffer)(b), false, nil)
}

// Lend is [Peer.Lend] in this space.
func (s *Space) Lend(ctx context.Context, to *Peer, tag Tag, b *Buffer) error {
	return (*node.Space)(s).Give(ctx, (*node.Peer)(to), uint64(tag), (*node.Buffer)(b), true, nil)
}

// Take is [Peer.Take] in this space, of the earliest message that matches.
func (s *Space) Take(ctx context.Context, from Match) (*Buffer, Info, error) {
	b, info, err := (*node.Space)(s).Take(ctx, from.internal(), nil)
	return (*Buffer)(b), publicInfo(info), err
}
