//go:build cgo && linux

package gpu

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/job"
)

// behind gives zeros on the GPU, and queues their filling behind work that lasts until release.
func (e *end) behind(size int, with byte) (mem []byte, release func()) {
	m, stream := e.alloc(size), cudakit.NewStream()
	e.must(cuda.Copy(m.Bytes(), make([]byte, size)))
	m.SetStream(stream)
	release = cudakit.Hold(stream)
	e.Cleanup(release)
	cudakit.Fill(m.Bytes(), with, stream)
	return m.Bytes(), release
}

// The second end holds a stream. It is a process of its own, so no mapping of an earlier test is closed there meanwhile,
// which would wait for that stream.
func eachHeld(t *testing.T, first, second func(e *end, size int)) {
	for name, size := range map[string]int{"small": small, "large": large} {
		t.Run(name, func(t *testing.T) {
			eachPair(t, []setup{overShm, overTCP, sleeping}, func(e *end) { first(e, size) }, func(e *end) { second(e, size) })
		})
	}
}

func TestASendComesAfterItsStream(t *testing.T) {
	eachHeld(t, func(e *end, size int) {
		mem, next := e.memory(gpu, size), make([]byte, 1)
		first, second := e.peer.StartRecv(0, mem), e.peer.StartRecv(0, next)
		e.meet()
		e.meet()
		e.wantPending("the receive", first)
		e.tell(nil)
		e.must(errors.Join(e.wait(first), e.wait(second)))
		e.check("the message", mem, bytes.Repeat([]byte{7}, size))
		e.check("the next message", next, []byte{8})
		e.tell(nil)
	}, func(e *end, size int) {
		mem, release := e.behind(size, 7)
		requests := []sennit.Request{e.peer.StartSend(0, mem), e.peer.StartSend(0, []byte{8})}
		e.meet()
		e.meet()
		e.hear()
		release()
		e.hear()
		e.must(sennit.WaitAll(e.ctx, requests))
	})
}

func TestAReceiveComesAfterItsStreamWhileItsProcessSleeps(t *testing.T) {
	eachHeld(t, func(e *end, size int) {
		e.hear()
		sent := e.peer.StartSend(0, e.filled(gpu, pattern(1, size)))
		e.meet()
		e.must(e.wait(sent))
	}, func(e *end, size int) {
		mem, release := e.behind(size, 7)
		queue, err := e.node.NewQueue()
		e.must(errors.Join(err, queue.Add(e.peer.StartRecv(0, mem), 0)))
		defer queue.Close()
		e.tell(nil)
		e.meet()
		release()
		e.sleepUntilReadable(queue.FD())
		var result [1]sennit.Completion
		if queue.Poll(result[:]) != 1 || result[0].Err != nil {
			e.Fatalf("the receive gave %+v", result)
		}
		e.check("the message", mem, pattern(1, size))
	})
}

func TestAWaitForAStreamEndsWithItsContext(t *testing.T) {
	eachHeld(t, func(e *end, size int) {
		e.must(e.peer.Send(e.ctx, 1, pattern(1, size)))
		got := make([]byte, size)
		info, err := e.peer.Recv(e.ctx, 2, got)
		e.must(err)
		e.check("the message after the cancelled one", got[:info.Len], []byte{8})
	}, func(e *end, size int) {
		mem, release := e.behind(size, 7)
		e.arrived(1)
		e.want(errorOf(e.peer.Recv(e.briefly(), 1, mem)), context.DeadlineExceeded)
		e.want(e.peer.Send(e.briefly(), 2, mem), context.DeadlineExceeded)
		e.must(e.peer.Send(e.ctx, 2, []byte{8}))
		got := make([]byte, size)
		e.must(errorOf(e.peer.Recv(e.ctx, 1, got)))
		e.check("the message that was put back", got, pattern(1, size))
		release()
		e.check("the memory of the cancelled receive", mem, bytes.Repeat([]byte{7}, size))
	})
}

func TestClosingEndsWhatWaitsForAStream(t *testing.T) {
	eachHeld(t, func(e *end, size int) {
		sent := e.peer.StartSend(0, pattern(1, size))
		<-e.peer.Done()
		if err := e.wait(sent); size == large {
			e.want(err, sennit.ErrPeerClosed)
		}
		e.abort()
	}, func(e *end, size int) {
		mem, release := e.behind(size, 7)
		e.arrived(0)
		received, sent := e.peer.StartRecv(0, mem), e.peer.StartSend(0, mem)
		e.abort()
		e.want(e.wait(received), sennit.ErrClosed)
		e.want(e.wait(sent), sennit.ErrClosed)
		release()
		e.check("the memory", mem, bytes.Repeat([]byte{7}, size))
	})
}

func TestPutsAndGetsComeAfterTheirStream(t *testing.T) {
	for _, k := range []kind{gpu, host, shared} {
		t.Run(string(k), func(t *testing.T) {
			eachPair(t, []setup{overShm, overTCP}, func(e *end) {
				mem := e.filled(k, pattern(1, 2*large))
				region := e.expose(mem)
				e.meet()
				e.hear()
				e.must(region.Close(e.ctx))
				e.check("the region", mem[:large], bytes.Repeat([]byte{7}, large))
			}, func(e *end) {
				remote := e.open()
				mem, release := e.behind(2*large, 7)
				abandoned := remote.StartPut(large, mem[:large])
				put, get, flush := remote.StartPut(0, mem[:large]), remote.StartGet(large, mem[large:]), remote.StartFlush()
				e.meet()
				e.wantPending("the flush", flush)
				e.want(errorOf(abandoned.Abandon()), sennit.ErrCanceled)
				e.want(remote.Flush(e.briefly()), context.DeadlineExceeded)
				e.want(remote.Put(e.briefly(), large, mem[:large]), context.DeadlineExceeded)
				release()
				e.must(errors.Join(e.wait(flush), e.wait(put), e.wait(get)))
				if e.direct() && k == gpu && cudakit.IsStandIn() && cudakit.Count("device_bytes") != 2*large {
					e.Error("the accesses did not go from device to device")
				}
				e.check("the get", mem[large:], pattern(1, 2*large)[large:])
				e.tell(nil)
			})
		})
	}
}

func (e *end) briefly() context.Context {
	ctx, cancel := context.WithTimeout(e.ctx, 20*time.Millisecond)
	e.Cleanup(cancel)
	return ctx
}

// The stream is held for several of the node's heartbeats, at each of which a mapping could be closed.
func TestALongKernelHoldsUpNoOtherTransfer(t *testing.T) {
	exchange := func(e *end, mem []byte, sends bool) {
		for _, size := range []int{large, small} {
			if sends {
				e.must(e.peer.Send(e.ctx, 0, mem[:size]))
			} else {
				e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
			}
		}
	}
	overShm.pair(t, func(e *end) {
		mem := e.memory(gpu, large)
		exchange(e, mem, true)
		time.Sleep(1500 * time.Millisecond)
		exchange(e, mem, true)
		e.hear()
	}, func(e *end) {
		mem := e.memory(gpu, large)
		exchange(e, mem, false)
		_, release := e.behind(small, 7)
		exchange(e, mem, false)
		release()
		if e.tell(nil); cudakit.IsStandIn() && cudakit.Count("opens") != 1 {
			e.Error("the mapping was not kept")
		}
	})
}

func TestMemoryWithNoStreamWaitsForNone(t *testing.T) {
	overTCP.pair(t, func(e *end) { e.must(e.peer.Send(e.ctx, 0, pattern(1, large))) }, func(e *end) {
		m := e.alloc(large)
		m.SetStream(cuda.NoStream)
		defer cudakit.Hold(0)()
		e.must(errorOf(e.peer.Recv(e.ctx, 0, m.Bytes())))
		e.check("the message", m.Bytes(), pattern(1, large))
	})
}

func TestAWindowsWaitForItsStreamEndsWithItsContext(t *testing.T) {
	overTCP.job(t, 2, func(e *end) {
		if e.rank == 0 {
			e.want(errorOf(e.group.Expose(e.ctx, nil, sennit.ReadOnly)), job.ErrRevoked)
			return
		}
		mem, release := e.behind(small, 7)
		defer release()
		e.want(errorOf(e.group.Expose(e.briefly(), mem, sennit.ReadOnly)), context.DeadlineExceeded)
	})
}
