//go:build cgo && linux

package mpi

import (
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/bindings/internal/mpi/native"
	"github.com/sennit-go/sennit/internal/base/device"
)

// A buffer on a GPU reaches Sennit as a view, which has a loan of it or is staged. Only the host's is packed as it moves.

// watchLoader is gpu.c's gpu_watch.
var watchLoader pointer

// GpuAttach gives Go the functions of gpu.c. Until the library is running, every pointer is asked about.
func GpuAttach(holds, watch pointer) {
	gpumem.Use(func(address uintptr) bool { return native.Call(uintptr(holds), address, 0, 0) != 0 })
	gpumem.Watch(new(uintptr(1)))
	watchLoader = watch
}

// watchForGPUs is for when Sennit has loaded all the libraries that it needs.
func watchForGPUs() { gpumem.Watch(at[uintptr](native.Call(uintptr(watchLoader), 0, 0, 0))) }

func GpuIsLent(flag *int32) { *flag = flagOf(!device.Unused()) }

func (b buffer) onGPU() bool { return gpumem.HoldsItems(b.layout, b.at, 0, b.bytes) }

func anyOnGPU(blocks []buffer) bool {
	return gpumem.Possible() && slices.ContainsFunc(blocks, buffer.onGPU)
}

func (s *side) onGPU() bool { return s.whole.onGPU() || anyOnGPU(s.blocks) }

// hostView is view for data that this library reads or writes itself.
func (b buffer) hostView() view {
	if b.onGPU() {
		return stage(b)
	}
	return b.view()
}

// places gives where a started collective's buffers begin. It knows none for an intercommunicator's, apart from a reduction.
func (a *collective) places() (all []datatype.Address) {
	add := func(buffers ...buffer) {
		for _, b := range buffers {
			if b.bytes > 0 {
				all = append(all, b.at.Add(b.layout.TrueLower))
			}
		}
	}
	switch s := a.steps.(type) {
	case broadcast:
		add(s.data)
	case movement:
		add(s.from.whole, s.to.whole)
		add(s.from.blocks...)
		add(s.to.blocks...)
	case swap:
		add(s.blocks...)
	case neighbourhood:
		for i := range s.messages {
			add(s.messages[i].data)
		}
	}
	for _, at := range a.reduced {
		if at >= firstPage {
			all = append(all, at.address())
		}
	}
	return all
}

// runSteps revokes the track's groups if this rank cannot reach a buffer on its GPU, as the others may be waiting for it.
func runSteps[S steps](t *track, s S) (err error) {
	if !gpumem.Possible() {
		return s.run(t)
	}
	defer func() {
		if value := recover(); value != nil {
			if err = recovered(value); !classify(err).ofGPU {
				panic(value)
			}
		}
		if err != nil && classify(err).ofGPU {
			_, _ = t.all.Fail(forever, -1, err), t.team.Fail(forever, -1, err)
		}
	}()
	return s.run(t)
}
