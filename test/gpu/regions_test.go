//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func (e *end) expose(mem []byte) *sennit.Region {
	region, err := e.node.Expose(mem, sennit.ReadWrite)
	e.must(err)
	e.tell(region.Key())
	return region
}

func (e *end) open() *sennit.Remote {
	remote, err := e.peer.Open(e.ctx, e.hear())
	e.must(err)
	return remote
}

func TestPutsAndGets(t *testing.T) {
	const size = large + 100
	kinds := []kind{gpu, host, shared}
	// accesses plays the opener's accesses on a model of the region, and calls do for each.
	accesses := func(do func(local kind, offset int, data, before []byte)) []byte {
		model := pattern(0, size)
		for i, local := range []kind{gpu, host} {
			for j, n := range []int{large, 70 << 10, small, 1} {
				offset, data := 5*i+j+1, pattern(10*i+j+1, n)
				do(local, offset, data, model[offset:][:n])
				copy(model[offset:], data)
			}
		}
		return model
	}
	eachPair(t, allSetups, func(e *end) {
		for _, k := range kinds {
			mem := e.filled(k, pattern(0, size))
			region := e.expose(mem)
			e.must(errorOf(e.peer.Recv(e.ctx, 1, nil)))
			e.check("the region", mem, accesses(func(kind, int, []byte, []byte) {}))
			e.must(region.Close(e.ctx))
			e.meet()
		}
	}, func(e *end) {
		for _, k := range kinds {
			remote := e.open()
			model := accesses(func(local kind, offset int, data, before []byte) {
				mem := e.memory(local, len(data))
				e.must(e.wait(remote.StartGet(offset, mem)))
				e.check(fmt.Sprint("a get of ", len(data), " bytes from ", k, " to ", local), mem, before)
				e.must(remote.Put(e.ctx, offset, e.filled(local, data)))
			})
			for _, second := range []kind{gpu, host} {
				ranges := []sennit.Range{{Offset: 1 << 20, Bytes: e.memory(gpu, 1<<20)}, {Offset: 3, Bytes: e.memory(second, small)}}
				e.must(errors.Join(remote.GetRanges(e.ctx, ranges), remote.PutRanges(e.ctx, ranges)))
				e.check("the first range", ranges[0].Bytes, model[1<<20:2<<20])
				e.check("the second range", ranges[1].Bytes, model[3:][:small])
			}
			mem := e.filled(gpu, model[:small])
			if e.want(remote.Get(e.ctx, size-1, mem), sennit.ErrOutOfRange); k == gpu {
				e.want(errorOf(remote.Add(e.ctx, 7, 1)), errors.ErrUnsupported)
			}
			e.must(remote.PutNotify(e.ctx, 0, mem, 1))
			e.meet()
			e.want(remote.Get(e.ctx, 0, mem), sennit.ErrNoRegion)
		}
	})
}

func TestARegionIsReachedWhileItsOwnerIsStopped(t *testing.T) {
	overShm.pair(t, func(e *end) {
		remote, mem := e.open(), e.filled(gpu, pattern(1, large))
		e.must(testkit.Freeze(e.child))
		err := errors.Join(remote.Put(e.ctx, 0, mem), remote.Get(e.ctx, large, mem), remote.Flush(e.ctx))
		e.must(errors.Join(err, e.child.Signal(syscall.SIGCONT)))
		e.check("the get", mem, pattern(2, 2*large)[large:])
		e.tell(nil)
	}, func(e *end) {
		mem := e.filled(gpu, pattern(2, 2*large))
		region := e.expose(mem)
		e.hear()
		e.must(region.Close(e.ctx))
		e.check("the put", mem[:large], pattern(1, large))
	})
}
