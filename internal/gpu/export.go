//go:build cgo && linux

package gpu

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/base/memory"
	"github.com/sennit-go/sennit/internal/gpu/driver"
)

// An export tells a process of this host where some device memory is. It travels as these fields, little-endian.
type export struct {
	Process    uint64 // random
	Number     uint64 // of the transfer, for that process itself, which may not open its own handle
	Allocation uint64 // the driver's buffer id, or 0 if no other process can map the memory
	Start      uint64 // of the allocation, in that process
	Offset     uint64 // in the allocation
	Size       uint64
	Handle     driver.Handle
}

var (
	thisProcess = rand.Uint64()
	exports     sync.Map // of the transfers that have not ended, by number
)

func (t *transfer) Export(to device.Neighbour) []byte {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.parts) != 1 {
		return nil
	}
	if t.number == 0 {
		t.number = rand.Uint64() | 1 // so that no peer can name one that it was not given
		exports.Store(t.number, t)
	}
	address := memory.Address(t.parts[0])
	e := export{Process: thisProcess, Number: t.number, Size: uint64(len(t.parts[0]))}
	if a, err := driver.Describe(address); err == nil {
		if e.Handle, err = t.contexts[0].Export(a.Start); err == nil && to.(*neighbour).lend(&a) { // it fails for managed memory, and a pool's
			e.Allocation, e.Start, e.Offset = a.ID, uint64(a.Start), uint64(address-a.Start)
		}
	}
	encoded, _ := binary.Append(nil, binary.LittleEndian, &e) // which has a fixed size
	return encoded
}

// parseExport checks that the export has n bytes from an offset.
func parseExport(encoded []byte, offset, n int) (e export, err error) {
	if _, err := binary.Decode(encoded, binary.LittleEndian, &e); err != nil || uint64(offset+n) > e.Size {
		return e, device.ErrUnreachable
	}
	return e, nil
}

// A source is an export's memory, as this process sees it.
type source struct {
	bytes   []byte
	mapping *mapping
	own     *transfer
}

// open gives the export's memory, until close. Unless it may wait, it fails with errUnmapped where it would.
func (n *neighbour) open(c *context, e *export, mayWait bool) (s source, err error) {
	if e.Process == thisProcess {
		t, _ := exports.Load(e.Number)
		if s.own, _ = t.(*transfer); s.own == nil || e.Size != uint64(len(s.own.parts[0])) {
			return s, device.ErrUnreachable
		}
		s.bytes = s.own.parts[0]
		return s, nil
	}
	if s.mapping, err = n.mapping(c, e, mayWait); err != nil {
		return s, err
	}
	if size := uint64(len(s.mapping.bytes)); e.Size > size || e.Offset > size-e.Size {
		s.close()
		return source{}, device.ErrUnreachable
	}
	s.bytes = s.mapping.bytes[e.Offset:][:e.Size]
	return s, nil
}

func (s source) close() {
	if s.mapping != nil {
		s.mapping.release()
	}
}

func (n *neighbour) Reach(encoded []byte, offset int, local []byte, write bool) error {
	c := contextOf(local)
	e, err := parseExport(encoded, offset, len(local))
	if err != nil || c == nil {
		return device.ErrUnreachable
	}
	s, err := n.open(c, &e, true)
	if err != nil {
		return err
	}
	defer s.close()
	dst, src := local, s.bytes[offset:][:len(local)]
	if write {
		dst, src = src, dst
	}
	return failed(c.Copy(dst, src, c.within))
}
