//go:build cgo

package python

// #include <stdint.h>
import "C"

import (
	"bytes"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/sennit-go/sennit/cuda"
)

// A request is 64-bit words in the host's order: those of header, the arguments, and then an address
// and a length for each buffer. The addresses are of Python's memory, which Go's collector ignores.
// A negative length is of device memory, and a last word for each of those is its stream.
type header struct {
	name                        [16]byte
	port, token, target         uint64
	timeoutNanos, args, buffers uint64
}

type span struct {
	start *byte // for device memory, any number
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
	var r reply
	if h.buffers > 0 {
		r.err = c.takeBuffers(unsafe.Slice((*span)(unsafe.Pointer(&words[h.args])), h.buffers))
	}
	if r.err == nil {
		r = c.run(bytes.TrimRight(h.name[:], "\x00"))
	}
	if r.later {
		return comesLater
	}
	if c.unwrap(); r.empty() {
		return emptyReply
	}
	return C.uintptr_t(export(r.encode(nil, c.token)))
}

func (c *command) takeBuffers(spans []span) error {
	c.buffers = make([][]byte, len(spans))
	for i := range spans {
		if s := &spans[i]; s.bytes > 0 {
			if s.start == nil {
				return invalid{fmt.Errorf("a buffer of %d bytes has a null address", s.bytes)}
			}
			c.buffers[i] = unsafe.Slice(s.start, s.bytes)
		} else if s.bytes < 0 {
			stream := *(*uint64)(unsafe.Add(unsafe.Pointer(&spans[0]), 16*len(spans)+8*len(c.wrapped)))
			if err := c.wrap(i, *(*uintptr)(unsafe.Pointer(&s.start)), -s.bytes, cuda.Stream(stream)); err != nil {
				return err
			}
		}
	}
	return nil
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
