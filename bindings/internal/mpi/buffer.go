//go:build cgo && linux

package mpi

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
)

// A buffer is some items in the program's memory. The zero buffer is empty.
type buffer struct {
	at     datatype.Address
	layout *datatype.Type
	count  int
	bytes  int // when packed
}

// firstPage is never mapped, so data that would start in it comes from a null pointer or MPI_IN_PLACE.
const firstPage = 4096

func bufferOf(at pointer, count int, dtype handle) buffer {
	return itemsAt(at, checkCount(count), dtype)
}

func itemsAt(at pointer, count int, dtype handle) buffer {
	if count == 0 && dtype == typeNull { // other libraries allow it, and programs have come to rely on that
		return buffer{}
	}
	layout := committedType(dtype)
	bytes, err := layout.Bytes(count)
	if err != nil {
		fail(errCount, "%d items are too many: %v", count, err)
	}
	if bytes > 0 && (at == inPlace || at == 0 && layout.TrueLower < firstPage) {
		fail(errBuffer, "a buffer of %d items is NULL, or MPI_IN_PLACE where that is not allowed", count)
	}
	return buffer{at.address(), layout, count, bytes}
}

// slice gives count items, from the one at an index.
func (b buffer) slice(index, count int) buffer {
	if b.layout == nil {
		return b
	}
	return buffer{b.at.Add(index * b.layout.Extent), b.layout, count, count * b.layout.Size}
}

// A view is the packed form of some buffers, one after another. Where they already lie that way, it
// is their own memory. Otherwise it is staged in ours, until release.
type view struct {
	bytes  []byte
	staged *staging
	loan   gpumem.Loan // of their own memory
}

// viewOf is for the program's memory.
func viewOf(memory []byte) view {
	if !gpumem.Possible() {
		return view{bytes: memory}
	}
	loan, err := gpumem.Lend(memory)
	must(err)
	return view{bytes: memory, loan: loan}
}

type staging struct {
	memory []byte
	parts  []buffer
	skip   int // bytes that are left out at the start of each
}

// view gives room for the buffer's data. For the data itself, go on with load.
func (b buffer) view() view {
	if b.bytes == 0 {
		return view{}
	} else if b.layout.Contiguous(b.count) {
		return viewOf(b.at.Add(b.layout.TrueLower).Bytes(b.bytes))
	}
	return stage(b)
}

// viewRange is view for a range of the packed form.
func (b buffer) viewRange(offset, bytes int) view {
	if bytes == 0 {
		return view{}
	} else if b.layout.Contiguous(b.count) {
		return viewOf(b.at.Add(b.layout.TrueLower + offset).Bytes(bytes))
	}
	return b.stageRange(offset, bytes)
}

// stageRange is stage for a range of the packed form.
func (b buffer) stageRange(offset, bytes int) view {
	b.bytes = bytes
	v := stage(b)
	v.staged.skip = offset
	return v
}

// stageRanges is stage for the same range of each block, as far as that reaches.
func stageRanges(blocks []buffer, offset, most int) view {
	blocks = slices.Clone(blocks)
	for i := range blocks {
		blocks[i].bytes = overlap(blocks[i].bytes, offset, most)
	}
	v := stage(blocks...)
	v.staged.skip = offset
	return v
}

// adjoining gives the memory of buffers that lie as they would be packed.
func adjoining(parts []buffer) (memory []byte, ok bool) {
	var start datatype.Address
	total := 0
	for _, b := range parts {
		if b.bytes == 0 {
			continue
		}
		if total == 0 {
			start = b.at.Add(b.layout.TrueLower)
		}
		if !b.layout.Contiguous(b.count) || b.at.Add(b.layout.TrueLower) != start.Add(total) {
			return nil, false
		}
		total += b.bytes
	}
	return start.Bytes(total), true
}

var hostMemory = sync.OnceValue(func() int {
	var host unix.Sysinfo_t
	must(unix.Sysinfo(&host))
	return int(host.Totalram) * int(host.Unit)
})

// stage gives a view that is apart from the buffers.
func stage(parts ...buffer) view {
	total := 0
	for _, b := range parts {
		total += b.bytes
		if total > hostMemory() { // Go ends the process if an allocation fails
			fail(errNoMem, "packing the data would take more than this host's %d bytes", hostMemory())
		}
	}
	v := stageBytes(total)
	v.staged.parts = append(v.staged.parts, parts...)
	return v
}

// stageBytes gives a view of no buffer, as room to work in.
func stageBytes(total int) view {
	s := newStaging(total)
	return view{bytes: s.memory[:total], staged: s}
}

// load packs the buffers into the view.
func (v view) load() view {
	if v.staged != nil {
		must(v.staged.move(v.bytes, gpumem.Pack))
	}
	return v
}

// store unpacks the view's first bytes into the buffers.
func (v view) store(bytes int) error {
	if v.staged == nil {
		return nil
	}
	return v.staged.move(v.bytes[:bytes], gpumem.Unpack)
}

func (s *staging) move(packed []byte, how func(*datatype.Type, []byte, datatype.Address, int) error) error {
	for _, b := range s.parts {
		if n := min(b.bytes, len(packed)); n > 0 {
			if err := how(b.layout, packed[:n], b.at, s.skip); err != nil {
				return err
			}
			packed = packed[n:]
		}
	}
	return nil
}

func (v view) release() {
	v.loan.End()
	if s := v.staged; s != nil {
		s.parts, s.skip = slices.Delete(s.parts, 0, len(s.parts)), 0
		s.keep()
	}
}

// finish ends a view that an operation has filled, unless that has failed with err.
func (v view) finish(err error) error {
	if err == nil {
		err = v.store(len(v.bytes))
	}
	v.release()
	return err
}

func (v view) overlaps(other view) bool {
	a, b := pointerTo(v.bytes), pointerTo(other.bytes)
	return a < b+pointer(len(other.bytes)) && b < a+pointer(len(v.bytes))
}

// pack and unpack copy between host memory and a range of the packed form of a buffer that is not empty.
func (b buffer) pack(dst []byte, offset int) error { return gpumem.Pack(b.layout, dst, b.at, offset) }
func (b buffer) unpack(src []byte, offset int) error {
	return gpumem.Unpack(b.layout, src, b.at, offset)
}
