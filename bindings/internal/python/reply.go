//go:build cgo

package python

// #include "call.h"
import "C"

import (
	"encoding/binary"
	"encoding/json"
)

// A reply is the outcome of a call, which Python gets as a tuple of its items.
type reply struct {
	later bool // it will come through the port
	lazy  bool // nobody waits for it, so it need not wake the port's reader at once
	err   error
	items []item
}

// An item is one value: see call.h.
type item struct {
	kind   C.enum_sennit_item
	number uint64 // or a memory's flags
	object any    // for Python to hold
	data   []byte
}

// The flags of memory.
const (
	isPart   = C.SENNIT_IS_PART
	readOnly = C.SENNIT_READ_ONLY
	isShared = C.SENNIT_SHARED
	onGPU    = C.SENNIT_ON_GPU
)

func signed[T ~int | ~int64](n T) item { return item{kind: C.SENNIT_SIGNED, number: uint64(n)} }
func unsigned[T ~uint64](n T) item     { return item{kind: C.SENNIT_UNSIGNED, number: uint64(n)} }
func handle(object any) item           { return item{kind: C.SENNIT_HANDLE, object: object} }
func text(utf8 []byte) item            { return item{kind: C.SENNIT_TEXT, data: utf8} }
func copied(part []byte) item          { return item{kind: C.SENNIT_PART, data: part} }

func truth(b bool) item {
	if b {
		return signed(1)
	}
	return signed(0)
}

// memory is for bytes that stay where they are for as long as Python holds their keeper.
func memory(keeper releaser, bytes []byte, flags uint64) item {
	return item{C.SENNIT_MEMORY, flags, keeper, bytes}
}

var later = reply{later: true}

func failed(err error) reply      { return reply{err: err} }
func replyOf(items ...item) reply { return reply{items: items} }

// gives is a reply that allocates nothing, for up to three items.
func (c *command) gives(err error, items ...item) reply {
	return reply{err: err, items: append(c.fewItems[:0], items...)}
}

func jsonReply(value any, more ...item) reply {
	data, err := json.Marshal(value)
	return reply{err: err, items: append([]item{text(data)}, more...)}
}

func (r reply) encode(b []byte, token uint64) []byte {
	add := func(words ...uint64) {
		for _, word := range words {
			b = binary.NativeEndian.AppendUint64(b, word)
		}
	}
	var failure uint64
	if r.err != nil {
		r, failure = jsonReply(exceptionOf(r.err)), 1
	}
	add(token, failure, uint64(len(r.items)))
	for i := range r.items {
		switch each := &r.items[i]; each.kind {
		case C.SENNIT_HANDLE:
			add(uint64(each.kind), handles.add(each.object))
		case C.SENNIT_TEXT, C.SENNIT_PART:
			add(uint64(each.kind), uint64(len(each.data)))
			b = append(append(b, each.data...), make([]byte, -len(each.data)&7)...)
		case C.SENNIT_MEMORY:
			address := addressOf(each.data)
			if block, ok := each.object.(*deviceBlock); ok {
				address = block.address
			}
			add(uint64(each.kind), handles.add(each.object), uint64(address), uint64(len(each.data)), each.number)
		default:
			add(uint64(each.kind), each.number)
		}
	}
	return b
}
