package stream

import (
	"cmp"
	"fmt"
	"math"
)

// MaxParts is the most parts that a message may have.
const MaxParts = 8192

// LargePartBytes is the size from which a part is sent with no copy, and received into an allocation
// of its own.
const LargePartBytes = 64 << 10

const (
	maxNameBytes     = 255
	leastWindowBytes = 128 << 10
	mostWindowBytes  = 1 << 30
	mostMessageBytes = min(1<<48, math.MaxInt)
	mostBacklog      = 1 << 20
)

// Config sets what this side of a stream will take. The two sides need not agree. A field that is
// zero takes its default.
type Config struct {
	// WindowBytes is how much may be unread here before the other side's writes wait. A stream whose
	// reader has stopped holds up to a quarter more. The default is 512 KiB, the least 128 KiB and
	// the most 1 GiB.
	WindowBytes int

	// MaxMessageBytes bounds a message, and so what a peer can make one read allocate. The default is
	// 1 GiB, and the least 64 KiB.
	MaxMessageBytes int

	// Backlog is how many streams may wait for [Listener.Accept]. More are refused. Each may hold its
	// window. The default is 1,024.
	Backlog int

	// MaxStreams makes a listener refuse a peer that has this many streams open to the node, under
	// any name. The default is 65,536.
	MaxStreams int

	// Allocator gives the memory that large parts are received into. The default is Go's heap.
	Allocator Allocator

	// DeviceAllocator gives the memory for each part that was written from GPU memory, whatever its size.
	// Only a read calls its Allocate, which may wait. By default those parts arrive in host memory.
	//
	// It may also have a method Admit(ctx context.Context, n int) (bool, error). A read calls that first, with the
	// bytes of all such parts of a message, and a context that ends when the read must. It may wait until then, and
	// give the context's error. If it reports false, that message's parts arrive in host memory.
	DeviceAllocator Allocator
}

// Allocator gives the memory for each part of [LargePartBytes] or more, as to a program in another
// language. Its methods are called from any goroutine, and must neither wait nor use a stream.
type Allocator interface {
	// Allocate gives n bytes, which need not be zero. An error fails the stream's reads, from that
	// message on.
	Allocate(n int) ([]byte, error)
	// Free takes back a part that no read will give. Those that [Stream.Read] gives are its caller's.
	Free(part []byte)
}

type heap struct{}

func (heap) Allocate(n int) ([]byte, error) { return make([]byte, n), nil }
func (heap) Free([]byte)                    {}

// limits are what a reader tells the writer at the other end.
type limits struct{ windowBytes, messageBytes int }

// The reader returns credit a step at a time. The writer starts with one step more than the window, so
// what has been read but not yet returned never counts against the window.
func (l limits) creditStep() int { return l.windowBytes / 4 }
func (l limits) credit() int     { return l.windowBytes + l.creditStep() }

func (c Config) limits() limits { return limits{c.WindowBytes, c.MaxMessageBytes} }

// resolve fills in the defaults, and checks the result and the name.
func (c Config) resolve(name string) (Config, error) {
	if len(name) > maxNameBytes {
		return c, fmt.Errorf("a stream's name has at most %d bytes, not %d", maxNameBytes, len(name))
	}
	for _, f := range []struct {
		name               string
		value              *int
		usual, least, most int
	}{
		{"WindowBytes", &c.WindowBytes, 512 << 10, leastWindowBytes, mostWindowBytes},
		{"MaxMessageBytes", &c.MaxMessageBytes, 1 << 30, maxFrameBytes, mostMessageBytes},
		{"Backlog", &c.Backlog, 1024, 1, mostBacklog},
		{"MaxStreams", &c.MaxStreams, 1 << 16, 1, math.MaxInt},
	} {
		*f.value = cmp.Or(*f.value, f.usual)
		if *f.value < f.least || *f.value > f.most {
			return c, fmt.Errorf("%s is %d, and must be from %d to %d", f.name, *f.value, f.least, f.most)
		}
	}
	c.Allocator = cmp.Or[Allocator](c.Allocator, heap{})
	return c, nil
}
