//go:build cgo

package python

/*
#include <stdlib.h>

#include "call.h"
*/
import "C"

import (
	_ "embed"
	"fmt"
	"hash/fnv"
	"sync"
	"time"
	"unsafe"

	"github.com/sennit-go/sennit/cuda"
)

const mostWords = C.SENNIT_MOST_WORDS

//go:embed call.h
var header string

// digest differs between any two builds whose calls differ in form.
func digest() uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, header)
	for _, each := range commands {
		fmt.Fprintln(h, each.name, each.mode, each.signature)
	}
	return h.Sum64()
}

// sennit_py_begin is told Python's main thread, and gives the digest.
//
//export sennit_py_begin
func sennit_py_begin(main C.uintptr_t) C.uint64_t {
	mainThread = uintptr(main)
	return C.uint64_t(digest())
}

// spent has commands that nothing refers to. The collector would otherwise cost a short call more than its work does.
var spent = sync.Pool{New: func() any { return new(command) }}

// sennit_py_call gives no reply if that will come through the port.
//
//export sennit_py_call
func sennit_py_call(call *C.struct_sennit_call) {
	row, c := &commands[call.command], spent.Get().(*command)
	c.token, c.target, c.timeout = uint64(call.token), handles.get(uint64(call.target)), time.Duration(call.timeout_nanos)
	c.args = *(*[mostWords]uint64)(unsafe.Pointer(&call.words))
	if call.port != 0 {
		c.port, _ = handles.get(uint64(call.port)).(*port)
	}
	if row.mode == blocking {
		if c.caller = new(caller); call.run_handlers != nil {
			c.caller.call = call
		}
	}
	r := reply{err: c.takeSpans(unsafe.Slice(call.spans, call.span_count))}
	if r.err == nil {
		r = c.run(row)
	}
	if c.caller != nil {
		c.caller.end()
	}
	room := roomOf(call)
	if r.later {
		give(call, room)
		return
	}
	if c.operation == nil {
		c.unwrap()
	}
	if give(call, r.encode(room, c.token)); !c.kept {
		*c = command{}
		spent.Put(c)
	}
}

func (c *command) takeSpans(spans []C.struct_sennit_span) error {
	c.buffers, c.spans = c.fewBuffers[:0], spans
	for i := range spans {
		switch s := &spans[i]; {
		case s.bytes == 0:
			c.buffers = append(c.buffers, nil)
		case bool(s.on_gpu):
			if err := c.wrap(uintptr(s.start), int(s.bytes), cuda.Stream(s.stream)); err != nil {
				return err
			}
		case s.start == 0:
			return invalid{fmt.Errorf("a buffer of %d bytes has a null address", s.bytes)}
		default:
			c.buffers = append(c.buffers, unsafe.Slice(*(**byte)(unsafe.Pointer(&s.start)), s.bytes))
		}
	}
	return nil
}

type span = C.struct_sennit_span

// format gives a buffer's format and the size of its items, for use during the call. The format of None is empty.
func (c *command) format(i int) (format string, itemBytes int) {
	s, length := &c.spans[i], 0
	if s.format == nil {
		return "", 1
	}
	for *(*byte)(unsafe.Add(unsafe.Pointer(s.format), length)) != 0 {
		length++
	}
	return unsafe.String((*byte)(unsafe.Pointer(s.format)), length), max(1, int(s.item_bytes))
}

func roomOf(call *C.struct_sennit_call) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(call.replies)), call.reply_bytes)[:0]
}

// give takes replies that have been appended to the call's room, and may have outgrown it.
func give(call *C.struct_sennit_call, replies []byte) {
	if len(replies) > int(call.reply_bytes) {
		call.replies = (*C.uint64_t)(C.CBytes(replies))
	}
	call.reply_bytes = C.size_t(len(replies))
}

// sennit_py_collect gives the replies that wait in a port, which it first polls for if the call's first word says so.
// It reports whether the loop is polling and has found nothing, so that it should offer its core to other threads.
//
//export sennit_py_collect
func sennit_py_collect(call *C.struct_sennit_call) (idle C.bool) {
	replies := roomOf(call)
	if p, open := handles.get(uint64(call.port)).(*port); open {
		if call.words[0] != 0 {
			idle = C.bool(p.poll())
		}
		replies = p.take(replies)
	}
	give(call, replies)
	return idle
}
