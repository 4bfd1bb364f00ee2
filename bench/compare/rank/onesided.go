package main

import (
	"bytes"
	"encoding/binary"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

const origin, owner = 0, 1 // ranks

// oneSided has the works in which the origin reaches the memory of the owner, which only waits.
// The region is kept while the size stays, so that only a row's first turn pays for page faults.
type oneSided struct {
	g     *job.Group
	m     *memory
	other *sennit.Peer
	size  int   // of the region, or 0 before the first
	taken int64 // the steps of this turn

	buffer *sennit.Buffer // the owner's
	region *sennit.Region // the owner's
	remote *sennit.Remote // the origin's
}

func (o *oneSided) open(size int) {
	o.size, o.other = size, must(o.g.Peer(ctx, 1-o.g.Rank()))
	if o.g.Rank() == owner {
		o.buffer = must(o.g.Node().Alloc(size))
		o.region = must(o.g.Node().Expose(o.buffer.Bytes(), sennit.ReadWrite))
		check(o.other.Send(ctx, tagData, o.region.Key()))
		return
	}
	key := make([]byte, page)
	key = key[:must(o.other.Recv(ctx, tagData, key)).Len]
	o.remote = must(o.other.Open(ctx, key))
}

func (o *oneSided) close() {
	if o.region != nil {
		check(o.region.Close(ctx))
		o.buffer.Release()
	}
}

func (o *oneSided) prepare(name string, size int) work {
	in, out := o.m.bytes(o.g, size)
	if o.size != size {
		o.close()
		o.open(size)
	}
	o.taken = 0
	var w work
	if o.g.Rank() == owner {
		w = o.await(name, out)
	} else {
		w = o.reach(name, in, out)
	}
	check(o.g.Barrier(ctx))
	return w
}

// await sets the owner's memory, and gives its part of a work, which has no step.
func (o *oneSided) await(name string, out []byte) work {
	exposed := o.buffer.Bytes()
	clear(exposed)
	switch name {
	case "put":
		return work{right: func() bool { return bytes.Equal(exposed, o.m.pattern[origin*page:][:o.size]) }}
	case "get":
		copy(exposed, out)
		return work{right: func() bool { return true }}
	}
	return work{right: func() bool { return int64(binary.NativeEndian.Uint64(exposed)) == o.taken }}
}

// reach gives the origin's part of a work. A step is complete at both ends when it returns.
func (o *oneSided) reach(name string, in, out []byte) work {
	remote := o.remote
	switch name {
	case "put":
		return work{func() {
			check(remote.Put(ctx, 0, out))
			check(remote.Flush(ctx))
		}, func() bool { return true }}
	case "get":
		return work{func() { check(remote.Get(ctx, 0, in)) }, func() bool { return o.m.holds(o.size, 0, owner, 0) }}
	}
	var fetched int64
	return work{func() { fetched = must(remote.Add(ctx, 0, 1)) }, func() bool { return fetched == o.taken-1 }}
}

// repeat has the origin take the steps and then send a message, for which the owner waits.
func (o *oneSided) repeat(w work, steps int) {
	o.taken += int64(steps)
	if o.g.Rank() == owner {
		must(o.other.Recv(ctx, tagAck, nil))
		return
	}
	w.repeat(steps)
	check(o.other.Send(ctx, tagAck, nil))
}
