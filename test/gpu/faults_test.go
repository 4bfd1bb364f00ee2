//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	driver "github.com/sennit-go/sennit/internal/gpu"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// wantNoLeak is for an end whose peer has gone, or has freed what it had sent.
func (e *end) wantNoLeak() {
	e.Helper()
	e.eventually("all chunks, mappings and exports were given up", func() bool { return driver.Held() == 0 })
}

// flood keeps several operations under way until one fails, and gives that error. It calls midway after the first few.
func (e *end) flood(start func(i int) sennit.Request, finished func(i int), midway func()) error {
	const window = 4
	var requests []sennit.Request
	defer func() {
		for _, r := range requests {
			_, _ = r.Abandon()
		}
	}()
	for i := 0; ; i++ {
		if requests = append(requests, start(i%window)); len(requests) < window {
			continue
		}
		if i == 2*window {
			midway()
		}
		if err := e.wait(requests[0]); err != nil {
			return err
		}
		requests = requests[1:]
		finished((i + 1) % window)
	}
}

// A role is what an end does during a fault. Its memory is four pieces.
var roles = map[string]func(e *end, mem func(int) []byte, midway func()) error{
	"send": func(e *end, mem func(int) []byte, midway func()) error {
		return e.flood(func(i int) sennit.Request { return e.peer.StartSend(0, mem(i)) }, func(int) {}, midway)
	},
	"receive": func(e *end, mem func(int) []byte, midway func()) error {
		want := pattern(1, large)
		return e.flood(func(i int) sennit.Request {
			cudakit.Fill(mem(i), 0, 0)
			return e.peer.StartRecv(0, mem(i))
		}, func(i int) { e.check("a message", mem(i), want) }, midway)
	},
	"access": func(e *end, mem func(int) []byte, midway func()) error {
		remote, want := e.open(), pattern(1, large)
		return e.flood(func(i int) sennit.Request {
			if i%2 == 0 {
				return remote.StartPut(0, mem(i))
			}
			return remote.StartGet(large, mem(i))
		}, func(i int) { e.check("an access", mem(i), want) }, func() { e.tell(nil); midway() })
	},
	"own": func(e *end, mem func(int) []byte, midway func()) error {
		region := e.expose(mem(0)[:2*large])
		_, _, _ = e.node.Space("signals").RecvNew(e.ctx, sennit.Match{Peer: e.peer}, 0) // the opener may have gone by then
		midway()
		<-e.peer.Done()
		if e.node != nil {
			e.must(region.Close(e.ctx))
		}
		return e.peer.Err()
	},
}

func TestEitherEndGoesInMidTransfer(t *testing.T) {
	play := func(e *end, role string, midway func()) error {
		data := pattern(1, large)
		m := e.alloc(4 * large)
		mem := func(i int) []byte { return m.Bytes()[i*large:][:large] }
		for i := range 4 {
			e.must(cuda.Copy(mem(i), data))
		}
		err := roles[role](e, mem, midway)
		if e.node != nil {
			e.abort()
		}
		if e.rank == 1 && role != "own" { // a peer may still be in the gate of a region
			cudakit.Fill(m.Bytes(), 9, 0) // which a message that is received after all would show
			e.must(m.Release())
		}
		e.wantNoLeak()
		cudakit.Synchronize() // which fails if a copy has touched memory that had gone
		return err
	}
	ways := map[string]func(e *end){
		"kill":  func(e *end) { e.must(syscall.Kill(os.Getpid(), syscall.SIGKILL)) },
		"abort": func(e *end) { e.peer.Abort() },
		"close": func(e *end) { _ = e.node.Close(ended()) },
	}
	for _, pair := range [][2]string{{"send", "receive"}, {"receive", "send"}, {"access", "own"}, {"own", "access"}} {
		for way, leave := range ways {
			t.Run(fmt.Sprint(pair[1], " ", way), func(t *testing.T) {
				eachPair(t, []setup{overShm, overTCP}, func(e *end) {
					e.want(play(e, pair[0], func() {}), sennit.ErrPeerLost, sennit.ErrPeerClosed, sennit.ErrNoRegion)
				}, func(e *end) {
					e.want(play(e, pair[1], func() { leave(e) }), sennit.ErrClosed)
				})
			})
		}
	}
}

// The receiver is stopped once it has asked for the message, so it copies from the sender's memory only after that has
// changed, or been freed.
func TestACancelledSendIsNotReceived(t *testing.T) {
	eachPair(t, []setup{overShm, overTCP}, func(e *end) {
		m, stream := e.alloc(large), cudakit.NewStream()
		e.must(errors.Join(cuda.Copy(m.Bytes(), pattern(1, large)), e.peer.Send(e.ctx, 0, m.Bytes()))) // so that it is mapped
		e.wantNoLeak()
		m.SetStream(stream)
		release := cudakit.Hold(stream)
		sent := e.peer.StartSend(0, m.Bytes())
		e.meet()
		e.meet()
		e.must(testkit.Freeze(e.child))
		release()
		e.eventually("the send left its fence", func() bool { return driver.Held() > 0 })
		e.want(errorOf(sent.Abandon()), sennit.ErrCanceled)
		cudakit.Fill(m.Bytes(), 9, 0)
		e.must(errors.Join(m.Release(), e.child.Signal(syscall.SIGCONT)))
		e.hear()
		e.wantNoLeak()
	}, func(e *end) {
		mem := e.memory(gpu, large)
		e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
		received := e.peer.StartRecv(0, mem)
		e.meet()
		e.meet()
		if err := e.wait(received); err != nil {
			e.want(err, sennit.ErrWithdrawn)
		} else { // all of it had left
			e.check("the message", mem, pattern(1, large))
		}
		e.wantNoLeak()
		e.tell(nil)
	})
}

func TestWhatAFailedGPUDidNotSendIsReported(t *testing.T) {
	eachPair(t, []setup{overShm, overTCP}, func(e *end) {
		e.expose(e.memory(gpu, large))
		<-e.peer.Done()
	}, func(e *end) {
		remote, mem := e.open(), e.memory(gpu, large)
		cudakit.Fault()
		e.peer.StartSend(1, mem[:small])
		e.peer.StartSend(2, mem)
		remote.StartPut(0, mem)
		e.want(remote.Flush(e.ctx), sennit.ErrDevice)
		for _, err := range []error{e.peer.Flush(e.ctx), e.peer.Close(e.ctx)} {
			if lost, ok := errors.AsType[*sennit.UndeliveredError](err); !ok || lost.Messages != 3 || !errors.Is(err, sennit.ErrDevice) {
				e.Errorf("got the error %v, want one for three messages", err)
			}
		}
	})
}

func TestNoDataIsTakenFromAFailedGPU(t *testing.T) {
	for _, to := range []kind{gpu, host} {
		t.Run(string(to), func(t *testing.T) {
			eachPair(t, []setup{overShm, overTCP}, func(e *end) {
				remote, mem := e.open(), e.memory(to, large)
				e.hear()
				e.want(errorOf(e.peer.Recv(e.ctx, 1, mem)), sennit.ErrWithdrawn)
				e.want(remote.Get(e.ctx, 0, make([]byte, large)), sennit.ErrDevice)
				e.want(remote.Put(e.ctx, 0, make([]byte, large)), sennit.ErrDevice)
				for _, size := range []int{small, large} {
					e.must(e.peer.Send(e.ctx, 2, e.filled(to, pattern(2, size))))
				}
			}, func(e *end) {
				mem := e.filled(gpu, pattern(1, large))
				region, sent := e.expose(mem), e.peer.StartSend(1, mem)
				early := []sennit.Request{e.peer.StartRecv(2, mem[:small]), e.peer.StartRecv(2, mem)}
				cudakit.Fault()
				e.tell(nil)
				e.want(e.wait(sent), sennit.ErrDevice)
				e.want(e.peer.Send(e.ctx, 1, mem[:small]), sennit.ErrDevice)
				for _, r := range early {
					e.want(e.wait(r), sennit.ErrDevice)
				}
				for _, size := range []int{small, large} {
					e.arrived(2)
					e.want(errorOf(e.peer.Recv(e.ctx, 2, mem)), sennit.ErrDevice)
					got := make([]byte, size)
					e.must(errorOf(e.peer.Recv(e.ctx, 2, got)))
					e.check("the message that stayed", got, pattern(2, size))
				}
				e.must(region.Close(e.ctx))
				e.wantNoLeak()
			})
		})
	}
}

func TestAFlushReportsAFailedPutToABuffer(t *testing.T) {
	overShm.pair(t, func(e *end) {
		e.expose(e.memory(shared, large))
		e.hear()
	}, func(e *end) {
		remote, m := e.open(), e.alloc(large)
		cudakit.Fault()
		e.want(e.wait(remote.StartPut(0, m.Bytes())), sennit.ErrDevice)
		_ = m.Release() // which has the same error
		e.want(remote.Flush(e.ctx), sennit.ErrDevice)
		e.tell(nil)
	})
}
