package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/tools/measure"
)

// A side is one of the two processes.
type side struct {
	ctx     context.Context
	node    *sennit.Node
	peer    *sennit.Peer
	leads   bool
	buffers []*sennit.Buffer
	passed  *sennit.Buffer // that goes there and back
}

// A step is one side's part in one repeat of a work. It is nil if that side only waits.
type step func() error

// A work prepares its step. Both sides call it at the same time.
type work func(*side) (step, error)

type comparison struct {
	transport, name, beside string
	perStep                 int // messages or accesses
	works                   [2]work
}

func comparisons() []comparison {
	all := []comparison{
		{"shm", "hand over 1 GiB", "an 8 B message", 2, [2]work{handOver(1 << 30), pingPong}},
		{"shm", "allocate, give, take and release 1 GiB", "an 8 B message", 2, [2]work{giveNew(1 << 30), pingPong}},
	}
	for _, size := range []int{128 << 10, 1 << 20, 64 << 20} {
		for _, both := range []bool{false, true} {
			name := fmt.Sprintf("send %s of a buffer, %s", measure.Size(size), map[bool]string{false: "one way", true: "both ways"}[both])
			all = append(all, comparison{"shm", name, "of other memory", 1, [2]work{send(size, true, both), send(size, false, both)}})
		}
	}
	for _, where := range []struct {
		transport, memory string
		inBuffer          bool
	}{{"shm", "a buffer", true}, {"shm", "other memory", false}, {"tcp", "other memory", false}} {
		for _, put := range []bool{false, true} {
			name := fmt.Sprintf("%s 4,096 ranges of 16 KiB, in %s", map[bool]string{false: "get", true: "put"}[put], where.memory)
			all = append(all, comparison{where.transport, name, "one of 64 MiB", 1, [2]work{ranges(4096, put, where.inBuffer), ranges(1, put, where.inBuffer)}})
		}
	}
	return all
}

func (s *side) prepare(c comparison) (steps [2]step, err error) {
	for i := 0; i < len(steps) && err == nil; i++ {
		steps[i], err = c.works[i](s)
	}
	return steps, err
}

// memory gives size bytes that are not all alike, and have been touched.
func (s *side) memory(size int, inBuffer bool) (mem []byte, err error) {
	if inBuffer {
		b, err := s.node.Alloc(size)
		if err != nil {
			return nil, err
		}
		mem, s.buffers = b.Bytes(), append(s.buffers, b)
	} else {
		mem = make([]byte, size)
	}
	_, err = rand.NewChaCha8([32]byte{}).Read(mem)
	return mem, err
}

func (s *side) release() {
	for _, b := range append(s.buffers, s.passed) {
		if b != nil && b.Bytes() != nil {
			b.Release()
		}
	}
}

func pingPong(s *side) (step, error) {
	roundTrip := measure.PingPong(s.peer, s.leads, tagData, make([]byte, 8), make([]byte, 8))
	return func() error { return roundTrip(s.ctx) }, nil
}

// handOver gives one buffer there and back. Each side counts its turns in the last byte.
func handOver(size int) work {
	return func(s *side) (_ step, err error) {
		b, turns := &s.passed, byte(0)
		give := func() error {
			(*b).Bytes()[size-1]++
			turns += 2
			return s.peer.Give(s.ctx, tagData, *b)
		}
		take := func(want byte) (err error) {
			if *b, _, err = s.peer.Take(s.ctx, tagData); err == nil && (*b).Bytes()[size-1] != want {
				err = measure.ErrPayload
			}
			return err
		}
		if !s.leads {
			return func() error { return then(take(turns+1), give) }, nil
		}
		*b, err = s.node.Alloc(size)
		return func() error { return then(give(), func() error { return take(turns) }) }, err
	}
}

func then(err error, next func() error) error {
	if err != nil {
		return err
	}
	return next()
}

// giveNew gives a buffer from the pool, which the other side releases before it answers with an empty message.
func giveNew(size int) work {
	return func(s *side) (step, error) {
		if !s.leads {
			return func() error {
				b, _, err := s.peer.Take(s.ctx, tagData)
				return then(err, func() error { b.Release(); return s.peer.Send(s.ctx, tagData, nil) })
			}, nil
		}
		return func() error {
			b, err := s.node.AllocUnzeroed(size)
			if err == nil {
				err = s.peer.Give(s.ctx, tagData, b)
			}
			if err == nil {
				_, err = s.peer.Recv(s.ctx, tagData, nil)
			}
			return err
		}, nil
	}
}

func send(size int, inBuffer, bothWays bool) work {
	return func(s *side) (step, error) {
		out, err := s.memory(size, inBuffer)
		in, checked := make([]byte, size), false
		return func() error {
			var requests [2]sennit.Request
			if !s.leads || bothWays {
				requests[0] = s.peer.StartRecv(tagData, in)
			}
			if s.leads || bothWays {
				requests[1] = s.peer.StartSend(tagData, out)
			}
			if err := sennit.WaitAll(s.ctx, requests[:]); err != nil || checked || s.leads {
				return err
			}
			if checked = true; !bytes.Equal(in, out) {
				return measure.ErrPayload
			}
			return nil
		}, err
	}
}

// ranges moves 64 MiB in count ranges, which are shuffled both in the region and in the caller's memory.
func ranges(count int, put, inBuffer bool) work {
	const total = 64 << 20
	return func(s *side) (step, error) {
		mem, err := s.memory(total, inBuffer && !s.leads)
		if err != nil {
			return nil, err
		} else if !s.leads {
			region, err := s.node.Expose(mem, sennit.ReadWrite)
			return nil, then(err, func() error { return s.peer.Send(s.ctx, tagData, region.Key()) })
		}
		key, _, err := s.node.Space("").RecvNew(s.ctx, sennit.Match{Peer: s.peer, Tag: tagData}, 1<<10)
		if err != nil {
			return nil, err
		}
		remote, err := s.peer.Open(s.ctx, key)
		if err != nil {
			return nil, err
		}
		dice, each, local := rand.New(rand.NewPCG(1, 2)), total/count, make([]byte, total)
		list, places := make([]sennit.Range, count), dice.Perm(count)
		for i, slot := range dice.Perm(count) {
			list[i] = sennit.Range{Offset: slot * each, Bytes: local[places[i]*each:][:each]}
		}
		err = errors.Join(remote.GetRanges(s.ctx, list), remote.PutRanges(s.ctx, list), remote.GetRanges(s.ctx, list))
		for _, r := range list {
			if err == nil && !bytes.Equal(r.Bytes, mem[r.Offset:][:each]) {
				err = measure.ErrPayload
			}
		}
		if put {
			return func() error { return errors.Join(remote.PutRanges(s.ctx, list), remote.Flush(s.ctx)) }, err
		}
		return func() error { return remote.GetRanges(s.ctx, list) }, err
	}
}
