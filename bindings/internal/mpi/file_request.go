//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
)

// A fileWay is one of the ways to access a file. The zero way reads at the individual pointer, independently.
type fileWay uint8

const (
	fileWrite fileWay = 1 << iota
	fileAt            // at an explicit offset
	fileShared
	fileAll // collectively
)

// A fileCall has the arguments of an access.
type fileCall struct {
	way    fileWay
	file   handle
	offset int64
	at     pointer
	count  int
	dtype  handle
}

// A fileRequest is an access that has been checked. It serves as the activity of a non-blocking one.
type fileRequest struct {
	round
	file    *file
	way     fileWay
	data    fileData
	refusal error  // only a collective has one
	held    handle // the datatype, if a conversion function may need it, or else 0
	heard   bool   // the program has been given the result
}

// prepare moves the file pointer. It fails for an independent access with bad arguments. A collective one still has to tell the others.
func (c fileCall) prepare() *fileRequest {
	f := files.get(c.file)
	r := &fileRequest{file: f, way: c.way}
	d := &r.data
	d.Write = c.way&fileWrite != 0
	r.refusal = refusalOf(func() {
		representation := f.view.Load().representation
		d.buffer = itemsAt(c.at, checkCount(c.count), c.dtype)
		representation.bind(d, c.dtype)
		err := f.io.Check(d.Access)
		switch {
		case err != nil:
		case c.way&fileAt != 0:
			d.Position, err = f.io.At(int(c.offset))
		case c.way&fileShared == 0:
			d.Position, err = f.io.Advance(d.Bytes)
		case c.way&fileAll == 0:
			d.Position, err = f.io.AdvanceShared(forever, d.Bytes)
		}
		f.check(err)
		if d.converted && representation.extent != 0 && typeOf(c.dtype).predefined == 0 {
			r.held = c.dtype
			typeOf(r.held).holders.Add(1)
		}
	})
	if c.way&fileAll == 0 {
		f.check(r.refusal)
	} else if c.way&fileShared != 0 {
		f.collectives.drain()
		d.Position, r.refusal = f.io.AdvanceInOrder(forever, d.Bytes, r.refusal)
	}
	return r
}

func (r *fileRequest) perform() (outcome, error) {
	if r.held != 0 {
		defer typeOf(r.held).release(r.held)
	}
	done, err := r.move(r.file)
	return r.data.outcome(done, err), err
}

func (r *fileRequest) move(f *file) (done int, err error) {
	switch a := r.data.Access; {
	case r.way&fileAll == 0:
		return f.io.Do(a)
	case r.way&fileShared == 0:
		return f.io.DoAll(forever, a, r.refusal)
	case r.refusal != nil: // which every rank has
		return 0, r.refusal
	default:
		return f.io.DoEach(forever, a)
	}
}

func (r *fileRequest) lane() *lane {
	if r.way&fileAll != 0 {
		return &r.file.collectives
	}
	return &r.file.independents
}

func (r *fileRequest) start() {
	r.begin()
	r.lane().add(r.complete)
}

func (r *fileRequest) complete() {
	r.run(&r.file.object, func() outcome {
		var err error
		r.outcome, err = r.perform()
		r.file.check(err)
		return r.outcome
	})
}

// detach leaves a failure for MPI_File_sync or MPI_File_close to report.
func (r *fileRequest) detach() {
	r.lane().add(func() { r.file.unreported.CompareAndSwap(nil, r.failure) })
}

func (r *fileRequest) result() (outcome, *failure) {
	r.heard = true
	return r.round.result()
}

// free is detach for an access that was over by the time that the program freed it.
func (r *fileRequest) free() *failure {
	if !r.heard {
		r.file.unreported.CompareAndSwap(nil, r.failure)
	}
	return nil
}

// FileAccess is MPI_File_read and the others that block.
func FileAccess(way fileWay, h handle, offset int64, at pointer, count int, dtype handle, s *status) {
	r := fileCall{way, h, offset, at, count, dtype}.prepare()
	if way&fileAll != 0 {
		r.lane().drain()
	}
	o, err := r.perform()
	s.set(o)
	r.file.check(err)
}

// accepted is prepare for a call that does not wait.
func (c fileCall) accepted() *fileRequest {
	r := c.prepare()
	if r.refusal != nil {
		r.start()
		r.file.check(r.refusal)
	}
	return r
}

func FileIaccess(way fileWay, h handle, offset int64, at pointer, count int, dtype handle, request *handle) {
	need(request)
	r := fileCall{way, h, offset, at, count, dtype}.accepted()
	*request = r.file.comm.newActivity(r, false)
}

// A split collective may block as it begins. Up to this size, that costs less than a hand-over to another thread.
const smallSplitBytes = 64 << 10

func FileAccessBegin(way fileWay, h handle, offset int64, at pointer, count int, dtype handle) {
	c, f := fileCall{way, h, offset, at, count, dtype}, files.get(h)
	if f.split != nil {
		fail(abi.ERR_IO, "the file's last split collective has yet to end")
	}
	if f.split = c.accepted(); f.split.data.Bytes > smallSplitBytes {
		f.split.start()
		return
	}
	f.collectives.drain()
	f.split.begin()
	f.split.complete()
}

func FileAccessEnd(way fileWay, h handle, _ pointer, s *status) {
	f := files.get(h)
	r := f.split
	if r == nil || r.way&fileWrite != way&fileWrite {
		fail(abi.ERR_IO, "no split collective of this kind has begun on the file")
	}
	r.wait()
	f.split = nil
	s.set(r.outcome)
	raise(r.failure)
}

// A lane does work in the background, in order. It has a goroutine only while it has work.
type lane struct {
	mu      sync.Mutex
	waiting []func() // the first is running
}

func (l *lane) add(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, work); len(l.waiting) == 1 {
		go func() {
			for ; work != nil; work = l.next() {
				work()
			}
		}()
	}
}

func (l *lane) next() func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting[0], l.waiting = nil, l.waiting[1:]; len(l.waiting) == 0 {
		return nil
	}
	return l.waiting[0]
}

// drain waits for the work that has been added so far.
func (l *lane) drain() {
	l.mu.Lock()
	if len(l.waiting) == 0 {
		l.mu.Unlock()
		return
	}
	reached := make(chan struct{})
	l.waiting = append(l.waiting, func() { close(reached) })
	l.mu.Unlock()
	<-reached
}
