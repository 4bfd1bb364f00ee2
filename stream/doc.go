// Package stream carries many cheap, ordered, two-way channels over one [sennit.Peer].
//
// One side calls [Listen] with a name, and the other [Open]. A [Stream] carries whole messages, each
// a list of parts. It has its own flow control, so a slow reader never holds up another stream, and
// while it is idle it takes no goroutine and no buffer. Streams outlive broken sockets, as their
// peer does.
//
// For programs written against package net there are [Listener.Net], [Dialer] and [Stream.Conn].
//
// The package works in a [sennit.Space] of its own, and never closes a peer. From its first use on a
// node until that node closes, it keeps one goroutine, and one more for each peer that has used it.
package stream
