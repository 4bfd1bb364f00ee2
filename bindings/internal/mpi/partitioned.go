//go:build cgo && linux

package mpi

import (
	"math"
	"math/bits"
	"sync"

	"github.com/sennit-go/sennit"
)

// A partitioned message goes as one, once all its partitions are ready. It travels in a space apart from the program's
// other messages. Its tag has the program's, and above that, how many like it were made before.
type partitioned struct {
	round
	transfer
	comm       *comm
	space      *sennit.Space
	match      sennit.Match
	partitions int

	mu      sync.Mutex
	ready   []bool // of a send that has been started, for each partition
	waiting int    // how many of those are false
}

// partitionedMessages is what a communicator keeps for them.
type partitionedMessages struct {
	sync.Mutex
	space *sennit.Space
	made  map[transfer]sennit.Tag // by mode, rank and tag
}

func (c *comm) newPartitioned(t transfer, partitions int, hints handle, result *handle) {
	checkHints(hints)
	need(result)
	if t.rank == anySource || t.tag == anyTag {
		fail(errArg, "a partitioned receive takes no wildcard")
	}
	all, key := &c.partitioned, transfer{mode: t.mode, rank: t.rank, tag: t.tag}
	all.Lock()
	defer all.Unlock()
	if all.space == nil {
		all.space, all.made = c.group.Node().Space(c.space.Name()+"/partitioned"), map[transfer]sennit.Tag{}
		all.space.DiscardTruncated()
	}
	all.made[key]++
	p := &partitioned{transfer: t, comm: c, space: all.space, partitions: partitions, match: sennit.Match{Tag: all.made[key]<<32 | sennit.Tag(t.tag)}}
	*result = c.newActivity(p, true)
}

func (p *partitioned) start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.begin(); p.mode != receiving {
		p.ready, p.waiting = make([]bool, p.partitions), p.partitions
	}
	if p.waiting == 0 {
		p.move()
	}
}

func (p *partitioned) move() {
	if p.rank == procNull {
		p.run(nil, func() outcome { return procNullOutcome })
		return
	}
	p.match.Peer = p.comm.peer(p.rank)
	v, operation, f := p.startMessage()
	if f != nil {
		p.failure = f
		p.end()
		return
	}
	if got, done, err := operation.Test(); done { // handing over to a goroutine takes longer than a short message
		p.finish(v, got, err)
		return
	}
	go func() {
		got, err := operation.Wait(p.comm.state.Halted)
		if err != nil {
			_, _ = operation.Abandon() // if the wait was cut short
		}
		p.finish(v, got, err)
	}()
}

// startMessage leaves a failure to the request's completion, which would otherwise never come.
func (p *partitioned) startMessage() (v view, operation sennit.Request, f *failure) {
	f = attempt(&p.comm.object, func() {
		if p.data.inPieces() {
			operation = p.data.startInPieces(p.space, p.match, p.mode == receiving)
		} else if v = p.data.view(); p.mode == receiving {
			operation = p.space.StartRecv(p.match, v.bytes)
		} else {
			operation = p.space.StartSend(p.match.Peer, p.match.Tag, v.load().bytes)
		}
	})
	return v, operation, f
}

func (p *partitioned) finish(v view, got sennit.Info, err error) {
	p.run(&p.comm.object, func() outcome {
		defer v.release()
		if err != nil {
			panic(p.comm.blame(p.rank, err))
		} else if p.mode != receiving {
			return emptyOutcome
		} else if got.Len != p.data.bytes {
			fail(errTruncate, "a partitioned receive of %d bytes has matched a send of %d", p.data.bytes, got.Len)
		}
		must(v.store(got.Len))
		return outcome{source: p.rank, tag: p.tag, bytes: got.Len}
	})
}

func (p *partitioned) cancel() { fail(errRequest, "a partitioned request cannot be cancelled") }
func (p *partitioned) detach() {
	fail(errRequest, "a partitioned request cannot be freed while it is active")
}

func (p *partitioned) checkPartition(partition int) {
	if partition < 0 || partition >= p.partitions {
		fail(errArg, "a message of %d partitions has no partition %d", p.partitions, partition)
	}
}

// withPartitioned calls use under the lock. Its failure goes to the communicator's handler.
func withPartitioned(h handle, of mode, use func(*partitioned)) {
	p, is := requestOf(h).activity.(*partitioned)
	if !is || p.mode != of {
		fail(errRequest, "the request is no partitioned %s", map[mode]string{standard: "send", receiving: "receive"}[of])
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	raise(attempt(&p.comm.object, func() { use(p) }))
}

func (p *partitioned) markReady(partition int) {
	if p.checkPartition(partition); p.waiting == 0 || p.ready[partition] {
		fail(errRequest, "partition %d is ready already, or the request has not been started", partition)
	}
	p.ready[partition] = true
	if p.waiting--; p.waiting == 0 {
		p.move()
	}
}

// wholeCount gives the items in all the partitions.
func wholeCount(partitions int32, count int64) int {
	high, low := bits.Mul64(uint64(checkLength(partitions)), uint64(checkCount(int(count))))
	if high != 0 || low > math.MaxInt64 {
		fail(errCount, "%d partitions of %d items are too many", partitions, count)
	}
	return int(low)
}

func PsendInit(buf pointer, partitions int32, count int64, dtype handle, to, tag int32, on, hints handle, result *handle) {
	c := commOf(on)
	c.newPartitioned(c.sending(standard, buf, wholeCount(partitions, count), dtype, to, tag), int(partitions), hints, result)
}

func PrecvInit(buf pointer, partitions int32, count int64, dtype handle, source, tag int32, on, hints handle, result *handle) {
	c := commOf(on)
	c.newPartitioned(c.receiving(buf, wholeCount(partitions, count), dtype, source, tag), int(partitions), hints, result)
}

func Pready(partition int32, h handle) { PreadyRange(partition, partition, h) }

func PreadyRange(low, high int32, h handle) {
	withPartitioned(h, standard, func(p *partitioned) {
		if p.checkPartition(int(high)); low > high {
			fail(errArg, "a range cannot lead from partition %d to %d", low, high)
		}
		for partition := low; partition <= high; partition++ {
			p.markReady(int(partition))
		}
	})
}

func PreadyList(length int32, partitions *int32, h handle) {
	withPartitioned(h, standard, func(p *partitioned) {
		for _, partition := range list(partitions, length) {
			p.markReady(partition)
		}
	})
}

func Parrived(h handle, partition int32, flag *int32) {
	if *need(flag) = 1; h == requestNull {
		return
	}
	arrived := true
	withPartitioned(h, receiving, func(p *partitioned) {
		p.checkPartition(int(partition))
		if arrived = p.running == nil || p.running.Err() != nil; arrived {
			raise(p.failure)
		}
	})
	*flag = polled(arrived)
}
