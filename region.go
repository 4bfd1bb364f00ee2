package sennit

import (
	"context"

	"github.com/sennit-go/sennit/internal/node"
)

// Access says what peers may do to a [Region].
type Access int

// The values of Access.
const (
	ReadOnly  = Access(node.ReadOnly)  // get, and atomic loads
	ReadWrite = Access(node.ReadWrite) // put, and every atomic, too
)

// Region is memory of this process that peers can reach through a [Remote], with no call by this program.
type Region node.Region

// Expose makes a region of mem, which may be any memory. If it lies in a [Buffer] of this node, peers on this
// host reach it by loads and stores, even while this process is stopped. Close the region before you give the
// buffer away.
//
// The program may go on using mem. Where peers use atomics, it must use those of [sync/atomic]. For device
// memory, Expose first waits for the work that is on its stream.
func (n *Node) Expose(mem []byte, access Access) (*Region, error) {
	r, err := (*node.Node)(n).Expose(mem, node.Access(access))
	return (*Region)(r), err
}

// Key gives the bytes that a peer needs for [Peer.Open]. They include a secret of 128 random bits.
func (r *Region) Key() []byte { return (*node.Region)(r).Key() }

// Close refuses new accesses, which fail with [ErrNoRegion], and waits for those that are under way. It does not
// wait for a peer that has none. On nil, no peer touches the memory again.
//
// If ctx ends first, Close cuts off the transfers that it can. Call it again to learn when the rest have ended.
func (r *Region) Close(ctx context.Context) error { return (*node.Region)(r).Close(ctx) }

// Open gives access to the peer's region with this key, or else fails with [ErrNoRegion]. It takes a round trip to
// the peer's node. The result lasts until the region or the peer closes, and needs no closing.
func (p *Peer) Open(ctx context.Context, key []byte) (*Remote, error) {
	return (*Space)((*node.Peer)(p).DefaultSpace()).Open(ctx, p, key)
}

// Open is [Peer.Open] for a remote whose [Remote.PutNotify] sends its messages in this space.
func (s *Space) Open(ctx context.Context, owner *Peer, key []byte) (*Remote, error) {
	r, err := (*node.Space)(s).Open(ctx, (*node.Peer)(owner), key)
	return (*Remote)(r), err
}
