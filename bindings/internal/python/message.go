//go:build cgo

package python

import (
	"bytes"
	"slices"

	"github.com/sennit-go/sennit/internal/base/device"
	"github.com/sennit-go/sennit/internal/evented"
	"github.com/sennit-go/sennit/stream"
)

// A message is a stream's, in memory of our own. Each part is a buffer, a block of a GPU's, a block of the pool's if it
// is large, or else on Go's heap.
type message evented.Message

// cost estimates the bytes that a message takes up in an inbox.
func (m message) cost() int {
	cost := 1 << 10
	for _, part := range m.Parts {
		cost += 32 + len(part)
	}
	return cost
}

// keeper gives what frees a part, and the part's flags. It gives nil for one on Go's heap.
func (m message) keeper(i int) (releaser, uint64) {
	if m.Buffers != nil && m.Buffers[i] != nil {
		return buffer{m.Buffers[i]}, isPart | isShared
	} else if b := deviceBlockOf(m.Parts[i], 0); b != nil {
		return b, isPart | onGPU
	} else if len(m.Parts[i]) >= stream.LargePartBytes {
		return block(m.Parts[i]), isPart
	}
	return nil, 0
}

// reply gives the count of the parts, which tells it from an empty reply, and then each.
func (m message) reply() reply {
	items := append(make([]item, 0, 1+len(m.Parts)), signed(len(m.Parts)))
	for i, part := range m.Parts {
		if keeper, flags := m.keeper(i); keeper != nil {
			items = append(items, memory(keeper, part, flags))
		} else {
			items = append(items, copied(part))
		}
	}
	return reply{items: items}
}

func (m message) free() {
	for i := range m.Parts {
		if keeper, _ := m.keeper(i); keeper != nil {
			keeper.release()
		}
	}
}

// own gives the message with copies of Python's parts, unless they are in buffers already. It shares those in device
// memory, which must be from a read.
func (m message) own() (_ message, err error) {
	copies, parts := message{Parts: make([][]byte, len(m.Parts))}, slices.Clone(m.Parts)
	for i, part := range parts {
		switch {
		case m.Buffers != nil && m.Buffers[i] != nil:
			continue
		case device.Holds(part):
			deviceBlockOf(part, 1)
		case len(part) < stream.LargePartBytes:
			parts[i] = bytes.Clone(part)
		default:
			if parts[i], err = blocks.Allocate(len(part)); err != nil {
				copies.free()
				return message{}, err
			}
			copy(parts[i], part)
		}
		copies.Parts[i] = parts[i]
	}
	return message{parts, m.Buffers}, nil
}

// releaseBuffers is free for a message whose other parts are Python's.
func (m message) releaseBuffers() {
	for _, b := range m.Buffers {
		if b != nil {
			b.Release()
		}
	}
}
