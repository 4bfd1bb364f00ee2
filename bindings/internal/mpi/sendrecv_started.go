//go:build cgo && linux

package mpi

import (
	"cmp"
	"sync"
)

// A sendRecv is the activity of MPI_Isendrecv.
type sendRecv struct {
	round
	comm    *comm
	out, in transfer
	saved   view // what is sent, if the receive replaces it

	sent      chan struct{} // closed once the send has completed
	mu        sync.Mutex
	receiving *request // until it has completed
}

// start withdraws the send only once the receive has been cancelled, as the status would not show a send that was dropped.
func (e *sendRecv) start() {
	e.begin()
	send, recv := e.comm.startBoth(e.out, e.in)
	e.sent, e.receiving = make(chan struct{}), recv
	go func() {
		defer close(e.sent)
		if send.wait(false); send.failure != nil {
			e.cancel() // the receive might never end
		}
	}()
	e.comm.world.unpacking.Go(func() {
		e.run(&e.comm.object, func() outcome {
			recv.wait(false)
			e.mu.Lock()
			e.receiving = nil
			e.mu.Unlock()
			if recv.outcome.cancelled {
				send.cancel()
			}
			<-e.sent
			defer e.saved.release()
			defer send.free()
			defer recv.free()
			raise(cmp.Or(send.failure, recv.failure))
			return recv.outcome
		})
	})
}

func (e *sendRecv) cancel() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.receiving != nil {
		e.receiving.cancel()
	}
}

func (e *sendRecv) detach() {
	sent, received := e.comm.noteDetached(false), e.comm.noteDetached(true)
	go func() {
		<-e.sent
		sent()
		e.wait()
		received()
	}()
}

func Isendrecv(sendBuf pointer, sendCount int, sendType handle, to, sendTag int32,
	recvBuf pointer, recvCount int, recvType handle, source, recvTag int32, on handle, result *handle) {
	c := commOf(on)
	need(result)
	out, in := c.sending(standard, sendBuf, sendCount, sendType, to, sendTag), c.receiving(recvBuf, recvCount, recvType, source, recvTag)
	*result = c.newActivity(&sendRecv{comm: c, out: out, in: in}, false)
}

func IsendrecvReplace(buf pointer, count int, dtype handle, to, sendTag, source, recvTag int32, on handle, result *handle) {
	c := commOf(on)
	need(result)
	out, in, saved := c.replacing(buf, count, dtype, to, sendTag, source, recvTag)
	*result = c.newActivity(&sendRecv{comm: c, out: out, in: in, saved: saved}, false)
}
