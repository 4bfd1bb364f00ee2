//go:build cgo

package python

import (
	"bytes"
	"math"

	"github.com/sennit-go/sennit/stream"
)

// A part of this size gets a block of its own, so that keeping it keeps no other.
const ownBlockBytes = 4 << 10

// messageCost estimates the bytes that a message takes up in an inbox.
func messageCost(parts [][]byte) int {
	cost := 1 << 10
	for _, part := range parts {
		cost += 32 + len(part)
	}
	return cost
}

// messageReply gives the count of the parts, and three words for each: its length, then the capacity and address of its
// block, or else 0 and its offset in the reply's data. A part in device memory has the largest capacity, and a handle.
func messageReply(parts [][]byte) (r reply) {
	r.words = append(make([]uint64, 0, 1+3*len(parts)), uint64(len(parts)))
	for _, part := range parts {
		if b := deviceBlockOf(part, 0); b != nil {
			r.words, r.objects = append(r.words, uint64(len(part)), math.MaxUint64, uint64(b.address)), append(r.objects, b)
			continue
		}
		if block := blockOf(part); block != nil {
			r.words = append(r.words, uint64(len(block)), uint64(cap(block)), uint64(addressOf(block)))
			continue
		}
		r.data = align(r.data)
		r.words = append(r.words, uint64(len(part)), 0, uint64(len(r.data)))
		r.data = append(r.data, part...)
	}
	return r
}

func blockOf(part []byte) (block []byte) {
	if len(part) >= stream.LargePartBytes {
		return part
	}
	if len(part) >= ownBlockBytes {
		block, _ = blocks.Allocate(len(part)) // if that fails, the part goes in the reply's data
		copy(block, part)
	}
	return block
}

// cloneMessage copies parts into memory of the kinds that a read gives. It shares those in device memory.
func cloneMessage(parts [][]byte) (clone [][]byte, err error) {
	clone = make([][]byte, len(parts))
	for i, part := range parts {
		if deviceBlockOf(part, 1) != nil {
			clone[i] = part
			continue
		}
		if len(part) < stream.LargePartBytes {
			clone[i] = bytes.Clone(part)
			continue
		}
		if clone[i], err = blocks.Allocate(len(part)); err != nil {
			freeMessage(clone)
			return nil, err
		}
		copy(clone[i], part)
	}
	return clone, nil
}

func freeMessage(parts [][]byte) {
	for _, part := range parts {
		freePart(part)
	}
}

func freePart(part []byte) {
	if b := deviceBlockOf(part, 0); b != nil {
		b.release()
	} else if len(part) >= stream.LargePartBytes {
		blocks.Free(part)
	}
}
