// Package private gives the module's upper layers what packages sennit and job do not make public.
// Those set its variables. It cannot name their types, as they import it.
package private

// Node takes a *sennit.Node, and gives the value that has its methods for package job.
var Node func(node any) any

// Route takes a *job.Group and one of its ranks, and gives at once a *sennit.Peer for the group's
// Space. If the rank is yet to be connected, Route starts the dial and gives a stand-in. That serves
// only as the destination of a send and as Match.Peer. Its operations keep their order and can be
// cancelled; they go on over the connection once there is one, and fail if the rank has gone.
//
// A stand-in is slower than the peer, so it should not be kept.
var Route func(group any, rank int) (peer any, standIn bool)

// Finish takes a *job.Group, and tells a PMI launcher that this rank's exit is orderly, though it has
// not left.
var Finish func(group any)
