//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/cuda"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/testing/cudakit"
	"github.com/sennit-go/sennit/job"
)

func (e *end) copiedOnce() int { return int(e.node.Stats().Memory.CopiedOnce) }

// eachMessage goes through the sizes at which the way changes, for every pair of kinds with a GPU in it.
func eachMessage(do func(from, to kind, size int, tag sennit.Tag)) {
	tag := sennit.Tag(0)
	for _, kinds := range [][2]kind{{gpu, gpu}, {gpu, host}, {host, gpu}, {shared, gpu}} {
		for _, size := range []int{0, 1, small, 64 << 10, 64<<10 + 1, 1 << 20, large} {
			tag++
			do(kinds[0], kinds[1], size, tag)
		}
	}
}

func TestMessagesArriveWhole(t *testing.T) {
	eachPair(t, allSetups, func(e *end) {
		eachMessage(func(from, _ kind, size int, tag sennit.Tag) {
			mem := e.filled(from, pattern(int(tag), size))
			e.must(e.peer.Send(e.ctx, tag, mem))
			e.must(cuda.Copy(mem, make([]byte, size))) // as it is the sender's again
		})
	}, func(e *end) {
		eachMessage(func(from, to kind, size int, tag sennit.Tag) {
			before := pattern(-1, size+9)
			mem, once := e.filled(to, before), e.copiedOnce()
			info, err := e.peer.Recv(e.ctx, tag, mem)
			if e.must(err); info.Len != size {
				e.Fatalf("got %d bytes, want %d", info.Len, size)
			}
			what := fmt.Sprint(size, " bytes from ", from, " to ", to)
			e.check(what, mem, append(pattern(int(tag), size), before[size:]...))
			if want := e.direct() && size > 64<<10 && from != host && to == gpu; want != (e.copiedOnce() > once) {
				e.Fatalf("%s: copied once is %v, want %v", what, !want, want)
			}
		})
	})
}

func TestMoreTransfersThanPinnedChunks(t *testing.T) {
	const count, size = 80, 1<<20 + 70<<10
	start := func(e *end, data []byte, each func(sennit.Tag, []byte) sennit.Request) []byte {
		all := e.filled(gpu, data)
		var requests []sennit.Request
		for part := range slices.Chunk(all, size) {
			requests = append(requests, each(0, part))
		}
		e.meet()
		e.must(sennit.WaitAll(e.ctx, requests))
		return all
	}
	eachPair(t, []setup{overShm, overTCP},
		func(e *end) { start(e, pattern(1, count*size), e.peer.StartSend) },
		func(e *end) {
			e.check("all", start(e, make([]byte, count*size), e.peer.StartRecv), pattern(1, count*size))
		})
}

func TestSmallSendsDoNotWaitAndCloseLosesNone(t *testing.T) {
	eachPair(t, allSetups, func(e *end) {
		for i := range 20 {
			e.must(e.peer.Send(e.ctx, 0, e.filled([]kind{gpu, host}[i%2], pattern(i, small))))
		}
		e.must(e.peer.Close(e.ctx))
	}, func(e *end) {
		<-e.peer.Done()
		mem := e.memory(gpu, small)
		for i := range 20 {
			e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
			e.check("a message", mem, pattern(i, small))
		}
	})
}

func TestPartsOfBothKinds(t *testing.T) {
	sizes := []int{small, large}
	eachPair(t, allSetups, func(e *end) {
		for _, size := range sizes {
			data := pattern(1, 2*size+7)
			parts := [][]byte{data[:3], e.filled(gpu, data[3:size]), nil, e.filled(gpu, data[size:2*size]), data[2*size:]}
			e.must(e.node.Space("").SendParts(e.ctx, e.peer, 0, parts...))
		}
	}, func(e *end) {
		for _, size := range sizes {
			mem := e.memory(gpu, 2*size+7)
			e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
			e.check("the parts", mem, pattern(1, len(mem)))
		}
	})
}

func TestEveryWayToReceive(t *testing.T) {
	eachPair(t, allSetups, func(e *end) {
		mem := e.filled(gpu, pattern(1, large))
		e.must(e.peer.Send(e.ctx, 1, mem))
		e.must(e.node.Space("").SendSync(e.ctx, e.peer, 2, mem[:small]))
		e.must(e.peer.Send(e.ctx, 3, mem))
		e.must(e.peer.Send(e.ctx, 4, mem))
		given, err := e.node.Alloc(large)
		e.must(errors.Join(err, cuda.Copy(given.Bytes(), mem)))
		e.must(e.peer.Give(e.ctx, 5, given))
	}, func(e *end) {
		space, mem, want := e.node.Space(""), e.memory(gpu, large), pattern(1, large)
		e.want(errorOf(e.peer.Recv(e.ctx, 1, mem[:small])), sennit.ErrTruncated)
		if err := e.wait(space.StartView(sennit.Match{Tag: 1}, mem, func([]byte) {})); !strings.Contains(fmt.Sprint(err), "device memory") {
			e.Fatalf("a view gave %v", err)
		}
		claimed, err := space.Claim(e.ctx, sennit.Match{Tag: 1})
		e.must(errors.Join(err, errorOf(claimed.Recv(e.ctx, mem))))
		e.check("a claimed message", mem, want)

		got, _, err := space.RecvNew(e.ctx, sennit.Match{Tag: 2}, large)
		e.must(err)
		e.check("a new slice", got, want[:small])

		taken, _, err := e.peer.Take(e.ctx, 3)
		e.must(err)
		e.check("a buffer", taken.Bytes(), want)
		taken.Release()

		claimed, err = space.Claim(e.ctx, sennit.Match{Tag: 4})
		e.must(err)
		claimed.Discard()

		mem = e.memory(gpu, large)
		e.must(errorOf(e.node.Recv(e.ctx, 5, mem)))
		e.check("a buffer that was given", mem, want)
	})
}

func TestANodeSendsToItself(t *testing.T) {
	oneProcess.pair(t, func(e *end) {
		self, err := e.node.Dial(e.ctx, e.node.Addr())
		e.must(err)
		mem := e.memory(gpu, large)
		sent := self.StartSend(0, e.filled(gpu, pattern(1, large)))
		e.must(errors.Join(errorOf(self.Recv(e.ctx, 0, mem)), e.wait(sent)))
		e.check("the message", mem, pattern(1, large))
	}, func(*end) {})
}

func TestMemoryThatIsFreedAndAllocatedAgain(t *testing.T) {
	const rounds, repeats = 6, 3
	overShm.pair(t, func(e *end) {
		seen := map[uintptr]bool{}
		for round := range rounds {
			address := cudakit.Alloc(large)
			m, err := cuda.Wrap(address, large, 0)
			e.must(errors.Join(err, cuda.Copy(m.Bytes(), pattern(round, large))))
			for range repeats {
				e.must(e.peer.Send(e.ctx, 0, m.Bytes()))
			}
			e.must(m.Release())
			cudakit.Free(address)
			seen[address] = true
		}
		if len(seen) == rounds {
			e.Error("no address was used twice, so no mapping could have been stale")
		}
	}, func(e *end) {
		mem := e.memory(gpu, large)
		for i := range rounds * repeats {
			e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
			e.check("a message", mem, pattern(i/repeats, large))
		}
		if e.copiedOnce() != rounds*repeats {
			e.Errorf("only %d messages went from device to device", e.copiedOnce())
		}
		if cudakit.IsStandIn() && cudakit.Count("opens") != rounds {
			e.Errorf("%d allocations were mapped %d times", rounds, cudakit.Count("opens"))
		}
	})
}

func TestAMappingDoesNotKeepFreedMemory(t *testing.T) {
	size := large
	if !cudakit.IsStandIn() {
		size = 2 << 30 // which stands out from what else the device holds
	}
	overShm.pair(t, func(e *end) {
		m := e.alloc(size)
		e.hear()
		e.must(errors.Join(e.peer.Send(e.ctx, 0, m.Bytes()), m.Release()))
		e.hear()
	}, func(e *end) {
		mem := e.memory(gpu, size)
		e.tell(nil)
		e.arrived(0)
		before := cudakit.FreeBytes()
		e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
		if e.copiedOnce() != 1 {
			e.Fatal("the memory was not mapped")
		} else if cudakit.IsStandIn() {
			e.eventually("the mapping was closed", func() bool { return cudakit.Count("mappings") == 0 })
		} else {
			e.eventually("the memory came back", func() bool { return cudakit.FreeBytes() > before+size/2 })
		}
		e.tell(nil)
	})
}

// The stand-in refuses to map the memory. The real driver gives no handle for managed memory.
func TestMemoryThatCannotBeMappedGoesThroughTheHost(t *testing.T) {
	overShm.pair(t, func(e *end) {
		allocate := cudakit.Managed
		if cudakit.IsStandIn() {
			allocate = cudakit.Alloc
		}
		address := allocate(large)
		defer cudakit.Free(address)
		m, err := cuda.Wrap(address, large, 0)
		e.must(errors.Join(err, cuda.Copy(m.Bytes(), pattern(1, large)), e.peer.Send(e.ctx, 0, m.Bytes())))
		region := e.expose(m.Bytes())
		e.hear()
		e.must(errors.Join(region.Close(e.ctx), m.Release()))
	}, func(e *end) {
		if cudakit.IsStandIn() {
			cudakit.RefuseIPC()
		}
		sent, got := e.memory(gpu, large), e.memory(gpu, large)
		e.must(errorOf(e.peer.Recv(e.ctx, 0, sent)))
		e.must(e.open().Get(e.ctx, 0, got))
		e.check("the message", sent, pattern(1, large))
		e.check("the get", got, pattern(1, large))
		if e.tell(nil); e.copiedOnce() != 0 {
			e.Error("the memory was mapped")
		}
	})
}

func TestBadMemoryIsRefused(t *testing.T) {
	e := overShm.end(t, 0)
	e.want(errorOf(cuda.Wrap(memory.Address(make([]byte, large)), small, 0)), cuda.ErrNotDevice)
	e.want(errorOf(cuda.Wrap(cudakit.Pinned(small), small, 0)), cuda.ErrNotDevice)
	e.want(errorOf(cuda.Alloc(0, 1<<50)), sennit.ErrNoRoom)
	m := e.alloc(2 << 20)
	for phrase, err := range map[string]error{
		"beyond the end": errorOf(cuda.Wrap(m.Address()+1, 2<<20, 0)),
		"device memory":  job.Combine(job.Sum, m.Bytes(), m.Bytes(), m.Bytes()),
		"is -1":          errorOf(cuda.Alloc(0, -1)),
		"GPU 999":        errorOf(cuda.Alloc(999, 1)),
	} {
		if !strings.Contains(fmt.Sprint(err), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
	if e.must(m.Release()); m.Release() == nil || m.Bytes() != nil {
		t.Error("memory that has been released can still be used")
	}
}

func TestTheLastGPUAndTheFirst(t *testing.T) {
	names, err := cuda.Devices()
	if err != nil {
		t.Fatal(err)
	} else if len(names) < 2 {
		t.Skip("no GPU beside the first")
	}
	onLast := func(e *end) []byte {
		m, err := cuda.Alloc(len(names)-1, large)
		e.must(err)
		e.Cleanup(func() { e.must(m.Release()) })
		return m.Bytes()
	}
	eachPair(t, allSetups, func(e *end) {
		first, last := e.filled(gpu, pattern(1, large)), onLast(e)
		e.must(errors.Join(cuda.Copy(last, first), e.peer.Send(e.ctx, 0, first)))
		e.must(e.node.Space("").SendParts(e.ctx, e.peer, 0, first[:1<<20], last[1<<20:]))
	}, func(e *end) {
		for range 2 {
			mem := onLast(e)
			e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
			e.check("the message", mem, pattern(1, large))
		}
	})
}

func TestTwoGPUsEachKeepTheirMapping(t *testing.T) {
	if !cudakit.IsStandIn() {
		t.Skip("no GPU counts its mappings")
	}
	overShm.pair(t, func(e *end) {
		mem := e.memory(gpu, large)
		for range 6 {
			e.must(e.peer.Send(e.ctx, 0, mem))
		}
		e.hear()
	}, func(e *end) {
		other, err := cuda.Alloc(1, large)
		e.must(err)
		for _, mem := range slices.Repeat([][]byte{e.memory(gpu, large), other.Bytes()}, 3) {
			e.must(errorOf(e.peer.Recv(e.ctx, 0, mem)))
		}
		if e.tell(nil); cudakit.Count("opens") != 2 {
			e.Errorf("the memory was mapped %d times", cudakit.Count("opens"))
		}
	})
}
