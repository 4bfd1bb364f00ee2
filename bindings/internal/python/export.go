//go:build cgo

package python

// #include <stdint.h>
import "C"

import (
	"bytes"
	"slices"
	"time"
	"unsafe"
)

// A request is 64-bit words in the host's order: those of header, the arguments, and then an address
// and a length for each buffer. The addresses are of Python's memory, which Go's collector ignores.
type header struct {
	name                        [16]byte
	port, token, target         uint64
	timeoutNanos, args, buffers uint64
}

type span struct {
	start *byte
	bytes int
}

// The results of sennit_py_call that are not addresses.
const (
	comesLater = 0
	emptyReply = 1
)

// sennit_py_call gives comesLater, emptyReply, or the address of encoded replies, after their
// length, for the caller to free.
//
//export sennit_py_call
func sennit_py_call(request unsafe.Pointer) C.uintptr_t {
	h := (*header)(request)
	words := unsafe.Slice((*uint64)(request), uint64(unsafe.Sizeof(*h))/8+h.args+2*h.buffers)[unsafe.Sizeof(*h)/8:]
	c := &command{token: h.token, target: handles.get(h.target), timeout: time.Duration(h.timeoutNanos), args: slices.Clone(words[:h.args])}
	c.port, _ = handles.get(h.port).(*port)
	if h.buffers > 0 {
		c.buffers = make([][]byte, h.buffers)
		for i, s := range unsafe.Slice((*span)(unsafe.Pointer(&words[h.args])), h.buffers) {
			if s.bytes > 0 {
				c.buffers[i] = unsafe.Slice(s.start, s.bytes)
			}
		}
	}
	r := c.run(bytes.TrimRight(h.name[:], "\x00"))
	switch {
	case r.later:
		return comesLater
	case r.empty():
		return emptyReply
	}
	return C.uintptr_t(export(r.encode(nil, c.token)))
}

// sennit_py_take gives the replies that wait in a port. If they fit the caller's scratch space, whose
// size is less than any address, it puts them there and gives their length. Otherwise it gives their
// address, as sennit_py_call does.
//
//export sennit_py_take
func sennit_py_take(handle C.uint64_t, scratch unsafe.Pointer, size C.uint64_t) C.uintptr_t {
	p, open := handles.get(uint64(handle)).(*port)
	if !open {
		return 0
	}
	replies := p.take()
	if len(replies) > int(size) {
		return C.uintptr_t(export(replies))
	}
	return C.uintptr_t(copy(unsafe.Slice((*byte)(scratch), int(size)), replies))
}

// sennit_py_free takes back a received part.
//
//export sennit_py_free
func sennit_py_free(start unsafe.Pointer, capacity C.uint64_t) {
	blocks.Free(unsafe.Slice((*byte)(start), int(capacity)))
}
