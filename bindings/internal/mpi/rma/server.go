//go:build linux

package rma

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
)

// A Server carries out the requests for all the windows of one node, in the order in which each origin
// has sent them. Its goroutine sleeps while there are none, and ends with the node.
type Server struct {
	space    *sennit.Space
	operator func(Name) *Operator
	numbers  atomic.Uint64 // of windows and of replies
	unsent   chan struct{} // has a token for each reply that is still on its way

	mu      sync.Mutex
	windows map[uint64]*Window
}

// mostUnsent bounds the memory of replies. Origins have posted their receives, so only one that is stopped fills it.
const mostUnsent = 4096

// NewServer starts a node's one server. operator gives the Operator that has a name, or nil.
func NewServer(n *sennit.Node, operator func(Name) *Operator) *Server {
	s := &Server{space: n.Space(spaceName), operator: operator, unsent: make(chan struct{}, mostUnsent), windows: map[uint64]*Window{}}
	s.space.DiscardTruncated()
	s.space.IgnoreGaps()
	go s.run()
	return s
}

func (s *Server) add(w *Window) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.windows[w.own.window] = w
}

func (s *Server) remove(w *Window) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.windows, w.own.window)
}

// hold gives a window, which is not freed until its serving is done, or nil.
func (s *Server) hold(number uint64) *Window {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.windows[number]
	if w != nil {
		w.serving.Add(1)
	}
	return w
}

func (s *Server) run() {
	message := make([]byte, mostRequestBytes)
	for {
		got, err := s.space.Recv(forever, sennit.Match{Tag: requestTag}, message)
		if err != nil && (got.Peer == nil || errors.Is(err, sennit.ErrClosed)) {
			return
		} else if err != nil { // it was too long, or has died with its sender
			continue
		}
		if r, ok := parse(message[:got.Len]); ok {
			r.from = got.Peer
			s.serve(&r)
		}
	}
}

func (s *Server) serve(r *request) {
	w := s.hold(r.window)
	if w == nil {
		s.answer(*r, statusFreed)
		return
	}
	defer w.serving.Done()
	if r.origin >= len(w.targets) {
		return
	}
	if r.kind == kindUpdate {
		w.serveUpdate(r)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.kind == kindFlush {
		s.answer(*r, w.refused[r.origin])
		delete(w.refused, r.origin)
	} else {
		w.serveLock(r)
	}
}

var statusBytes = [statusCount]byte{0, 1, 2, 3, 4}

// answer sends a status, if the request asks for a reply.
func (s *Server) answer(r request, how status) {
	if r.reply != requestTag && r.kind == kindUpdate && how == statusGPU {
		s.send(&r, make([]byte, r.bytes+1), nil)
	} else if r.reply != requestTag && r.kind == kindUpdate {
		s.send(&r, nil, nil)
	} else if r.reply != requestTag {
		s.send(&r, statusBytes[how:][:1], nil)
	}
}

// send does not wait for the origin, whose failure is not the server's concern. It then frees the piece.
func (s *Server) send(r *request, reply []byte, in *piece) {
	sending := s.space.StartNotice(r.from, r.reply, reply)
	if _, done, _ := sending.Test(); done {
		in.free()
		return
	}
	s.unsent <- struct{}{}
	go func() {
		_, _ = sending.Wait(forever)
		in.free()
		<-s.unsent
	}()
}

func (w *Window) serveUpdate(r *request) {
	var old *piece
	var oldBytes []byte
	if r.reply != requestTag {
		old = newPiece()
		oldBytes = old[:r.bytes]
	}
	switch how := w.updateRuns(r, oldBytes); {
	case how == statusDone && old != nil:
		w.server.send(r, oldBytes, old)
	case old != nil:
		old.free()
		w.server.answer(*r, how)
	case how != statusDone:
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.refused == nil {
			w.refused = map[int]status{}
		}
		w.refused[r.origin] = how
	}
}

// updateRuns changes nothing unless all the runs are in the window.
func (w *Window) updateRuns(r *request, old []byte) status {
	o := &Operator{Action: r.action}
	if r.action == Combine {
		if o = w.server.operator(r.operator); o == nil || o.Action != Combine || r.bytes%o.Width != 0 {
			return statusOutside
		}
	}
	if w.enter(w.own) != nil {
		return statusLoss
	}
	defer w.own.control.guard.leave()
	for offset, length := range r.eachRun() {
		if !w.has(offset, length) {
			return statusOutside
		} else if run := w.own.Base.Add(offset).Bytes(length); length == r.bytes && !gpumem.Holds(run) {
			o.apply(run, r.operand, old)
			return statusDone
		}
	}
	staged := newPiece()
	defer staged.free()
	elements := staged[:r.bytes]
	how := w.copyRuns(r, elements, false)
	if how == statusDone {
		if o.apply(elements, r.operand, old); o.Action != Read {
			how = w.copyRuns(r, elements, true)
		}
	}
	return how
}

// copyRuns copies a request's runs to their packed form, or back.
func (w *Window) copyRuns(r *request, packed []byte, back bool) status {
	for offset, length := range r.eachRun() {
		dst, src := packed[:length], w.own.Base.Add(offset).Bytes(length)
		if back {
			dst, src = src, dst
		}
		if gpumem.CopyNow(dst, src) != nil {
			return statusGPU
		}
		packed = packed[length:]
	}
	return statusDone
}

// has reports whether this rank's part has so many bytes at an offset. It needs the guard.
func (w *Window) has(offset, length int) bool {
	if w.flavour == Dynamic {
		return w.attached.cover(offset, length)
	}
	return offset >= 0 && offset <= w.own.Size-length
}
