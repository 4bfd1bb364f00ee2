//go:build cgo

package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/stream"
)

// post is a write that nobody waits for. Its reply only gives the buffers back. That comes at once if the message and
// the posted ones before it fit copiedBytes, which is more than a socket's buffers would take.
func (s *bufferedStream) post(c *command) reply {
	s.catchUp(c)
	s.writeMu.Lock()
	if written, err := s.tryWrite(c.buffers); written || err != nil {
		s.writeMu.Unlock()
		return failed(err)
	}
	c.detached = true
	o, operation := s.newOutgoing(c.buffers), c.begin(nil)
	giveBack := sync.OnceFunc(func() { operation.finish(reply{lazy: true}) })
	posted := &step{
		ctx: context.Background(), start: o.start, run: o.sendPosted,
		end: func(err error) { s.endPost(o.size, err) }, reply: func(error) { giveBack() },
	}
	first := len(s.steps) == 0
	switch s.postedBytes += o.size; {
	case !o.onHost || s.postedBytes > copiedBytes:
	case first && s.mayDrive(c):
		posted.start = func(ctx context.Context, done func(error)) bool { return o.startAndCopy(ctx, c.port, done, giveBack) }
	default:
		o.keep(giveBack)
	}
	s.steps, s.stepping = append(s.steps, posted), s.stepping || first
	s.writeMu.Unlock()
	if first {
		s.startFirst(posted)
	}
	return later
}

// catchUp is for a large message that comes right after another over a socket. That one is likely to be all but confirmed,
// and to wait for it costs less than to copy this one and leave it to a goroutine.
func (s *bufferedStream) catchUp(c *command) {
	const patience = 100 * time.Microsecond
	isNext := func() bool {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		return len(s.steps) == 1 && s.postedBytes > 0 && s.postedBytes <= copiedBytes
	}
	isLarge := func(part []byte) bool { return len(part) >= 4*stream.LargePartBytes }
	if !slices.ContainsFunc(c.buffers, isLarge) || !isNext() || !s.mayDrive(c) {
		return
	}
	defer c.port.looked(s.node)
	for began, news := clock(), clock(); isNext() && clock()-news < patience && clock()-began < busyTurnTime; {
		if s.node.reactor.Look() {
			news = clock()
		}
	}
}

func (s *bufferedStream) mayDrive(c *command) bool {
	return c.port != nil && s.node.reactor.Progress != settings.ProgressBlock && s.evented.MayRebase()
}

// keep copies the message and gives Python its buffers back, unless there is no memory for that.
func (o *outgoing) keep(giveBack func()) {
	o.share()
	if kept, err := o.own(); err == nil {
		o.message, o.owned = kept, true
		giveBack()
	}
}

// startAndCopy is keep and start for a socket, where a copy would hold the message up. It sends from Python's memory, and
// copies only while it has nothing else to do. Often the peer has the message before that is finished.
func (o *outgoing) startAndCopy(ctx context.Context, p *port, done func(error), giveBack func()) bool {
	const chunkBytes, mostLooks = 64 << 10, 4
	s, parts := o.stream, o.Parts
	var twins message
	var users atomic.Int32 // of the twins
	release := func() {
		if users.Add(-1) == 0 {
			twins.free()
		}
	}
	users.Store(2)
	if !s.evented.StartWrite(ctx, evented.Message(o.message), func(err error) { release(); done(err) }) {
		o.keep(giveBack)
		return false
	}
	defer release()
	defer p.looked(s.node)
	for _, part := range parts {
		if len(part) < stream.LargePartBytes {
			continue
		}
		twin, err := blocks.Allocate(len(part))
		if err != nil {
			return true
		}
		twins.Parts = append(twins.Parts, twin)
		for at := 0; at < len(part); at += copy(twin[at:], part[at:min(at+chunkBytes, len(part))]) {
			for looks := 0; looks < mostLooks && users.Load() == 2 && s.node.reactor.Look(); looks++ {
			}
			if users.Load() < 2 {
				giveBack()
				return true
			}
		}
		s.evented.Rebase(part, twin)
	}
	giveBack()
	return true
}

func (o *outgoing) sendPosted() error {
	if written, err := o.stream.stream.TryWrite(o.Parts...); written || err != nil { // unlike Write, this does not wait for each frame to leave
		o.free()
		return err
	}
	return o.send(context.Background())
}

// endPost makes sure that no later message is read across the gap that a failed post has left.
func (s *bufferedStream) endPost(size int, err error) {
	s.writeMu.Lock()
	if s.postedBytes -= size; err != nil {
		s.postErr = cmp.Or(s.postErr, fmt.Errorf("a queued write failed: %w", err))
	}
	s.writeMu.Unlock()
	if errors.Is(err, stream.ErrTooLarge) || errors.Is(err, sennit.ErrDevice) {
		s.stream.Abort()
	}
}
