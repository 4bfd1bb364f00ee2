package tcp

import (
	"errors"
	"io"
	"sync"

	"github.com/sennit-go/sennit/internal/links/tcp/gcm"
	"github.com/sennit-go/sennit/internal/progress"
)

const (
	// batchBytes is the most that goes to or from the kernel in one call. It fits a core's cache.
	batchBytes = 4 * (mostRecordBytes + recordExtraBytes)
	// Buffers smaller than this are copied together, which costs less than a record each.
	joinBytes = 2 << 10
)

// A socket holds a batch only while it has something in it, so an idle one takes no memory.
var batches = sync.Pool{New: func() any { return new([batchBytes]byte) }}

// Encrypt gives a Socket that carries its bytes over plain in records. Each secret is 32 bytes, and
// serves one direction of one connection. The work is done in Read and Write, with no goroutine.
func Encrypt(plain Socket, sendSecret, receiveSecret []byte) Socket {
	return &encrypted{Socket: plain, out: sealer{cipher: recordCipher{secret: sendSecret}}, in: opener{cipher: recordCipher{secret: receiveSecret}}}
}

type encrypted struct {
	Socket
	out    sealer
	in     opener
	vector [1][]byte
}

type sealer struct {
	cipher recordCipher
	batch  *[batchBytes]byte
	rest   []byte // of batch, which the kernel has yet to take
}

type opener struct {
	cipher recordCipher
	batch  *[batchBytes]byte
	plain  []byte // of batch: decrypted, and not yet read
	sealed []byte // of batch: what came after that
	err    error
}

// Write holds back from its count the last byte of a batch that the kernel has not taken whole. So
// the caller sees a short write, and comes again with that byte when there is room.
func (e *encrypted) Write(bufs [][]byte) (total int, err error) {
	out, from := &e.out, cursor{bufs: bufs}
	if len(out.rest) > 0 {
		if err := e.flush(); err != nil || len(out.rest) > 0 {
			return 0, err
		}
		total = len(from.take(1))
	}
	for len(from.peek()) > 0 {
		total += out.fill(&from)
		if err := e.flush(); err != nil {
			return 0, err
		} else if len(out.rest) > 0 {
			return total - 1, nil
		}
	}
	return total, nil
}

// fill seals a batch, and gives how many bytes it took for that.
func (s *sealer) fill(from *cursor) (taken int) {
	s.batch = batches.Get().(*[batchBytes]byte)
	s.rest = s.batch[:0]
	for len(from.peek()) > 0 && batchBytes-len(s.rest) >= joinBytes+recordExtraBytes {
		room := min(mostRecordBytes, batchBytes-len(s.rest)-recordExtraBytes)
		size := min(room, len(from.peek()))
		if size >= joinBytes {
			size -= size % gcm.StepBytes // the faster way. The rest joins what follows.
		}
		plain := from.take(size)
		if joins := func(b []byte) bool { return len(b) > 0 && len(b) < joinBytes }; joins(plain) && joins(from.peek()) {
			start := len(s.rest) + recordHeaderBytes
			for plain = append(s.batch[start:start], plain...); joins(from.peek()) && len(plain) < room; {
				plain = append(plain, from.take(room-len(plain))...)
			}
		}
		s.rest, taken = s.cipher.seal(s.rest, plain), taken+len(plain)
	}
	return taken
}

func (e *encrypted) flush() error {
	out := &e.out
	e.vector[0] = out.rest
	n, err := e.Socket.Write(e.vector[:])
	e.vector[0] = nil
	if out.rest = out.rest[n:]; len(out.rest) == 0 {
		batches.Put(out.batch)
		out.batch, out.rest = nil, nil
	}
	return err
}

// Unsent counts a whole record for one that has only partly gone, as that cannot be read.
func (e *encrypted) Unsent() int {
	if n := len(e.out.rest) + e.Socket.Unsent(); n > 0 {
		return n + mostRecordBytes
	}
	return 0
}

func (e *encrypted) Read(bufs [][]byte) (total int, _ error) {
	in, to := &e.in, cursor{bufs: bufs}
	for more := true; in.err == nil && len(to.peek()) > 0; {
		if len(in.plain) > 0 {
			n := copy(to.take(len(in.plain)), in.plain)
			in.plain, total = in.plain[n:], total+n
		} else if size, err := recordBytes(in.sealed); err != nil {
			in.err = err
		} else if size <= len(in.sealed) {
			in.plain, in.err = in.cipher.open(in.sealed[:size])
			in.sealed = in.sealed[size:]
		} else if !more {
			break
		} else {
			more = e.receive()
		}
	}
	if in.batch != nil && len(in.plain)+len(in.sealed) == 0 {
		batches.Put(in.batch)
		in.batch, in.plain, in.sealed = nil, nil, nil
	}
	if total > 0 {
		return total, nil // an error waits for the next call
	}
	return 0, in.err
}

// receive adds to a record that is not whole, and reports whether the kernel may have more.
func (e *encrypted) receive() (more bool) {
	in := &e.in
	if in.batch == nil {
		in.batch = batches.Get().(*[batchBytes]byte)
	}
	if cap(in.sealed) < mostRecordBytes+recordExtraBytes {
		in.sealed = append(in.batch[:0], in.sealed...)
	}
	have := len(in.sealed)
	e.vector[0] = in.sealed[have:cap(in.sealed)]
	n, err := e.Socket.Read(e.vector[:])
	e.vector[0] = nil
	if in.sealed, in.err = in.sealed[:have+n], err; have > 0 && errors.Is(err, io.EOF) {
		in.err = io.ErrUnexpectedEOF
	}
	return len(in.sealed) == cap(in.sealed)
}

// ready reports whether Read has something to give that the kernel knows nothing of.
func (o *opener) ready() bool {
	size, err := recordBytes(o.sealed)
	return len(o.plain) > 0 || o.err != nil || err != nil || size <= len(o.sealed)
}

func (e *encrypted) Arm(write bool) bool { return !e.in.ready() && e.Socket.Arm(write) }

func (e *encrypted) Watch(w *progress.Watch, write bool) {
	if e.Socket.Watch(w, write); e.in.ready() {
		w.Ready()
	}
}

// A cursor is a place in a list of buffers.
type cursor struct {
	buf  []byte
	bufs [][]byte
}

// peek gives the rest of the current buffer, which is empty only at the end of the list.
func (c *cursor) peek() []byte {
	if len(c.buf) == 0 && len(c.bufs) > 0 {
		c.buf, c.bufs = c.bufs[0], c.bufs[1:]
	}
	return c.buf
}

// take gives up to n bytes of what peek does, and moves past them.
func (c *cursor) take(n int) []byte {
	b := c.peek()
	n = min(n, len(b))
	c.buf = b[n:]
	return b[:n]
}
