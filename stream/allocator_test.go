package stream_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/sennit-go/sennit/stream"
)

var errNoMemory = errors.New("no memory")

// A ledger lends parts of under 4 MiB, and remembers which are out.
type ledger struct {
	sync.Mutex
	out map[*byte]bool
}

func (l *ledger) Allocate(n int) ([]byte, error) {
	if n >= 4<<20 {
		return nil, errNoMemory
	}
	l.Lock()
	defer l.Unlock()
	part := make([]byte, n)
	l.out[&part[0]] = true
	return part, nil
}

func (l *ledger) Free(part []byte) {
	l.Lock()
	defer l.Unlock()
	if !l.out[&part[0]] {
		panic("a part was freed that is not out")
	}
	delete(l.out, &part[0])
}

func TestAllocatorGetsBackWhatIsNotRead(t *testing.T) {
	l := &ledger{out: map[*byte]bool{}}
	overEach(t, stream.Config{Allocator: l}, func(p *pair) {
		near, far := p.open()
		parts := random(70_000, 5, 80_000)
		for range 3 {
			p.check(near.Write(p.ctx, parts...))
		}
		got := p.wantRead(far, parts...)
		l.Free(got[0])
		l.Free(got[2])
		_, err := far.ReadInto(p.ctx, make([]byte, 1<<20))
		p.check(err)
		p.check(far.Close(p.ctx))

		near, far = p.open()
		wrote := start(func() error { return near.Write(p.ctx, random(70_000, 4<<20)...) })
		p.wantReadError(far, errNoMemory)
		p.check(far.Close(p.ctx))
		p.want(<-wrote, stream.ErrRemoteClosed)
		if len(l.out) > 0 {
			p.Fatalf("%d parts were never freed", len(l.out))
		}
	})
}

func TestTryWriteSendsOnlyWhatNeedsNoWait(t *testing.T) {
	overEach(t, small, func(p *pair) {
		near, far := p.open()
		try := func(size int) bool {
			sent, err := near.TryWrite(random(size)...)
			p.check(err)
			return sent
		}
		if try(stream.LargePartBytes) || !try(60_000) || !try(60_001) || try(60_002) || !try(7) {
			p.Fatal("the window has room for two messages of 60 kB and a small one")
		}
		p.check(near.Close(p.ctx))
		for _, size := range []int{60_000, 60_001, 7} {
			p.wantRead(far, random(size)...)
		}
		_, err := near.TryWrite()
		p.want(err, stream.ErrClosed)
	})
}
