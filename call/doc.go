// Package call runs named handlers on other nodes: request and reply, and one-way messages.
//
// A [Server] answers all of its node's peers, and a [Client] calls one peer. A node can have both,
// whichever side dialled. Requests and replies are bytes; a [Method] gives them types.
//
// A call runs at most once: nothing is retried. Its deadline and cancellation reach the handler,
// or take it out of the queue. It waits while its peer is Stalled or Unreachable, and fails at
// once, with the [sennit.LostError], when the peer is Lost.
//
// The package keeps to a [sennit.Space] of its own, and never closes a peer. Its goroutines end
// with the node, or with their handlers. docs/reference/calls.md has the limits, and
// docs/internals/calls.md the wire format.
package call
