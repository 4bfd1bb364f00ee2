//go:build cgo && linux

package gpu

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
)

// A transfer has two windows of pinned memory onto its parts. While the CPU copies through one, the GPU fills
// or empties the other.
type transfer struct {
	parts    [][]byte
	contexts []*context // nil for a part in host memory
	ends     []int

	mutex   sync.Mutex
	windows [2]window
	writing int // the window that UnpackAt fills
	err     error
	ended   bool
	number  uint64     // among the exports, or 0
	readers []*context // of this process, that have fetched from it
	fetch   fetch
}

type window struct {
	*chunk
	onto    []byte // the device memory that it stands for
	pending bool   // it has data whose copy to the device has yet to be queued
	busy    bool   // the GPU may be using it
}

func (cuda) Begin(parts [][]byte) device.Transfer { return newTransfer(parts) }

func newTransfer(parts [][]byte) *transfer {
	t, end := &transfer{parts: parts}, 0
	for _, part := range parts {
		end += len(part)
		t.contexts, t.ends = append(t.contexts, contextOf(part)), append(t.ends, end)
	}
	return t
}

func (t *transfer) note(err error) { t.err = cmp.Or(t.err, failed(err)) }

// walk calls step until it has moved all of host. step is given a part and an offset in it, and gives a count.
func (t *transfer) walk(host []byte, offset int, step func(c *context, part []byte, at int, host []byte) int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for len(host) > 0 {
		i, _ := slices.BinarySearch(t.ends, offset+1)
		part := t.parts[i]
		n := step(t.contexts[i], part, len(part)-(t.ends[i]-offset), host[:min(len(host), t.ends[i]-offset)])
		host, offset = host[n:], offset+n
	}
}

func (t *transfer) PackAt(dst []byte, offset int)   { t.walk(dst, offset, t.read) }
func (t *transfer) UnpackAt(src []byte, offset int) { t.walk(src, offset, t.write) }

func (t *transfer) read(c *context, part []byte, at int, dst []byte) int {
	if c == nil {
		return copy(dst, part[at:])
	}
	w := t.fill(c, part, at/chunkBytes)
	if w == nil {
		t.note(c.Copy(dst, part[at:][:len(dst)], c.toHost))
	} else {
		t.fill(c, part, at/chunkBytes+1)
		t.settle(w)
		dst = dst[:copy(dst, w.bytes[at%chunkBytes:len(w.onto)])]
	}
	if t.err != nil {
		clear(dst) // of some other transfer's data
	}
	return len(dst)
}

// fill gives a window that has the part's i'th chunk, or soon will. It gives nil if there is none to be had.
func (t *transfer) fill(c *context, part []byte, i int) *window {
	if i*chunkBytes >= len(part) {
		return nil
	}
	w, onto := &t.windows[i%2], part[i*chunkBytes:min(len(part), (i+1)*chunkBytes)]
	if len(w.onto) == len(onto) && memory.Address(w.onto) == memory.Address(onto) {
		return w
	} else if !t.prepare(w, c) {
		return nil
	}
	w.onto, w.busy = onto, true
	t.note(w.start(w.bytes, onto, c.toHost))
	return w
}

func (t *transfer) write(c *context, part []byte, at int, src []byte) int {
	if c == nil {
		return copy(part[at:], src)
	}
	w := &t.windows[t.writing]
	if !w.pending || memory.Address(w.onto)+uintptr(len(w.onto)) != memory.Address(part[at:]) || len(w.onto) == cap(w.onto) {
		t.empty(w)
		t.writing ^= 1
		if w = &t.windows[t.writing]; !t.prepare(w, c) {
			t.note(c.Copy(part[at:], src, c.fromHost))
			return len(src)
		}
		w.onto, w.pending = part[at:at:min(len(part), at+chunkBytes)], true
	}
	n := copy(w.bytes[len(w.onto):cap(w.onto)], src)
	if w.onto = w.onto[:len(w.onto)+n]; len(w.onto) == cap(w.onto) {
		t.empty(w)
	}
	return n
}

func (t *transfer) empty(w *window) {
	if w.pending {
		w.pending, w.busy = false, true
		t.note(w.start(w.onto, w.bytes[:len(w.onto)], w.context.fromHost))
	}
}

// prepare gives w an idle chunk of a context, unless that has none left.
func (t *transfer) prepare(w *window, c *context) bool {
	if t.settle(w); w.chunk == nil || w.context != c {
		w.free()
		w.chunk = c.chunk()
	}
	return w.chunk != nil
}

func (t *transfer) settle(w *window) {
	if w.busy {
		w.busy = false
		t.note(w.context.Await(w.copied))
	}
}

func (w *window) free() {
	if w.chunk != nil {
		w.context.chunks <- w.chunk
	}
	*w = window{}
}

func (t *transfer) Finish() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.empty(&t.windows[t.writing])
	t.settle(&t.windows[0])
	t.settle(&t.windows[1])
	return t.err
}

func (t *transfer) End() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.ended = true
	for i := range t.windows {
		t.settle(&t.windows[i])
		t.windows[i].free()
	}
	if t.endFetch(); t.number != 0 {
		exports.Delete(t.number)
	}
}
