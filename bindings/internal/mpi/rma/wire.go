//go:build linux

package rma

import (
	"encoding/binary"
	"iter"

	"github.com/sennit-go/sennit"
)

// A request is one message to a server, in the space that all servers share:
//
//	kind, action or mode, number of runs   2 + 2 + 4 bytes
//	window, reply tag                      8 + 8
//	origin, bytes, operation, unit         4 each
//	runs                                   8 + 4 each: an offset in the window, and a length
//	operand
//
// A reply has the old data, if the request asks for that and succeeds. Any other reply to such a
// request is empty, or a byte too long for statusGPU. To other requests, the reply is a status.
type request struct {
	kind     kind
	action   Action
	mode     Mode
	window   uint64
	reply    sennit.Tag // or requestTag for none
	origin   int
	bytes    int // that the update covers: the runs may go on for longer
	operator Name
	runs     []byte
	operand  []byte

	from *sennit.Peer
}

const (
	spaceName  = "sennit mpi windows"
	requestTag = 0

	headerBytes      = 40
	runBytes         = 12
	mostRuns         = 2048
	mostRequestBytes = headerBytes + mostRuns*runBytes + pieceBytes // which is still an eager message
)

type kind uint16

const (
	kindUpdate   kind = iota + 1
	kindFlush         // reply when the earlier updates are done
	kindLock          // reply when the lock is the origin's
	kindLockSoon      // the same, but pass the queue
	kindUnlock
	kindUnlocked // the origin has released the lock by itself, and has seen a queue
)

type status uint8

const (
	statusDone status = iota
	statusOutside
	statusLoss // a rank has died, and may have held what was needed
	statusFreed
	statusGPU // the target cannot reach its part there
	statusCount
)

var wire = binary.LittleEndian

// putHeader fills the start of a message that has so many runs.
func (r *request) putHeader(message []byte, runs int) {
	detail := uint16(r.action)
	if r.mode == Exclusive {
		detail = 1
	}
	wire.PutUint16(message, uint16(r.kind))
	wire.PutUint16(message[2:], detail)
	wire.PutUint32(message[4:], uint32(runs))
	wire.PutUint64(message[8:], r.window)
	wire.PutUint64(message[16:], uint64(r.reply))
	wire.PutUint32(message[24:], uint32(r.origin))
	wire.PutUint32(message[28:], uint32(r.bytes))
	wire.PutUint32(message[32:], r.operator.Operation)
	wire.PutUint32(message[36:], r.operator.Unit)
}

func appendRun(message []byte, offset, length int) []byte {
	return wire.AppendUint32(wire.AppendUint64(message, uint64(offset)), uint32(length))
}

// parse reports false for a message that no origin would send.
func parse(message []byte) (r request, ok bool) {
	if len(message) < headerBytes {
		return r, false
	}
	detail, runsEnd := wire.Uint16(message[2:]), headerBytes+int(wire.Uint32(message[4:]))*runBytes
	r = request{
		kind: kind(wire.Uint16(message)), window: wire.Uint64(message[8:]), reply: sennit.Tag(wire.Uint64(message[16:])),
		origin: int(wire.Uint32(message[24:])), bytes: int(wire.Uint32(message[28:])),
		operator: Name{wire.Uint32(message[32:]), wire.Uint32(message[36:])},
	}
	if r.kind != kindUpdate {
		if r.mode = Shared; detail == 1 {
			r.mode = Exclusive
		}
		return r, r.kind > kindUpdate && r.kind <= kindUnlocked
	} else if runsEnd > len(message) || detail > uint16(CompareAndSwap) || r.bytes == 0 || r.bytes > pieceBytes {
		return r, false
	}
	r.action, r.runs, r.operand = Action(detail), message[headerBytes:runsEnd], message[runsEnd:]
	covered := 0
	for _, length := range r.eachRun() {
		covered += length
	}
	return r, covered == r.bytes && len(r.operand) == r.action.operands()*r.bytes
}

// eachRun yields the offset and length of the runs that the update covers.
func (r *request) eachRun() iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) {
		for runs, left := r.runs, r.bytes; len(runs) > 0 && left > 0; runs = runs[runBytes:] {
			length := min(left, int(wire.Uint32(runs[8:])))
			if left -= length; !yield(int(wire.Uint64(runs)), length) {
				return
			}
		}
	}
}
