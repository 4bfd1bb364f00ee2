// Package link is the seam between Sennit's protocol and what carries its bytes. Shared memory and TCP
// are written against it, and another package can add a link of its own with [Register].
//
// The protocol above the seam does the matching, flow control and closing. It asks three things of a
// [Channel]:
//
//   - Frames: small records, which arrive once and in order. Their contents are the protocol's.
//   - Bulk moves: ranges of a large message, which go from the sender's [Buffer] to the receiver's. They
//     may arrive in any order, and more than once. A [Mover] moves them while the node's lock is released.
//   - Its [Capabilities], from which the protocol chooses what to do.
//
// A channel calls back through its [Session] to deliver what has come, and through its [Host] to be
// polled. Every method in both directions is called with the node's lock held, and none may block,
// unless its comment says otherwise.
package link
