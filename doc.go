// Package sennit moves tagged messages between processes, over shared memory, TCP and RDMA.
//
// A [Node] is one end, usually one a process. [Node.Dial] and [Node.Accept] give a [Peer], its
// connection to another node. Peers on one host use shared memory, and others TCP, which is
// encrypted between hosts, with no set-up.
//
// Messages arrive whole and once, and are matched in the order sent, within one peer and [Space].
// Every method is safe from any goroutine. Operations that have been started finish while the
// caller computes.
//
// When a blocking call returns, for whatever reason, Sennit does not touch its buffer again, and
// the peer stays usable. A receive that is cancelled leaves its message to the next one, and a send
// that is cancelled arrives whole or not at all.
//
// A [Buffer] changes hands on one host with no copy. A [Region] is memory that peers read and write through a
// [Remote], with no call by its owner.
//
// Package cuda adds GPU memory, and package rdma adds InfiniBand and RoCE.
//
// [Node], [Peer], [Space], [Queue], [Request], [Buffer], [Region] and [Remote] are opaque handles. The types that
// they are defined over are internal, and have no exported fields.
//
// Close the node before the process exits: a nil error from [Node.Close] is what says that
// everything sent has reached the other processes.
package sennit
