//go:build cgo && linux

package mpi

import (
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/bindings/internal/mpi/fast"
	"github.com/sennit-go/sennit/bindings/internal/mpi/shortcut"
	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/node"
)

// The shortest blocking collectives run in collectives.c, while the communicator's view has a team.

// offerShortcut comes after a blocking collective, when no other is under way.
func (c *comm) offerShortcut() {
	if c.inter != nil {
		return
	}
	v, team := &c.queue.shortcut, c.track().team
	if d := team.Direct(); d != nil && v.Direct == 0 {
		*v = shortcut.View{Direct: uintptr(pointerOf(d)), Operations: uintptr(pointerOf(shortOperations()))}
		if !c.setFastView(uintptr(pointerOf(v))) { // another communicator has its place, for now
			v.Direct = 0
		}
	}
	if team.WantsRoutes() {
		var room [lease.MostSockets]node.Route
		routes := team.Routes(room[:0])
		for i := range routes {
			routes[i].Key |= uint64(c.handle^fast.Collectives) << 32
		}
		fastPath.guest.Lease(routes...)
	}
}

var shortOperations = sync.OnceValue(func() *shortcut.Operations {
	all := new(shortcut.Operations)
	for index := range shortcut.Types {
		t := predefinedTypes[index]
		if t == nil || t.Size > 8 || t.Kind == datatype.Float && t.Size < 4 {
			continue
		}
		number, known := map[datatype.Kind]shortcut.Number{
			datatype.Signed: shortcut.Signed, datatype.Unsigned: shortcut.Unsigned, datatype.Byte: shortcut.Unsigned,
			datatype.Bool: shortcut.Unsigned, datatype.Float: shortcut.Floating,
		}[t.Kind]
		for op := range opNames {
			if with := predefinedReducers()[reducerKey{op, t.Unit}]; known && with != nil {
				core, element := with.core()
				o := &all[int(op-shortcut.FirstOp)*shortcut.Types+index]
				o.Fields, o.Rest = coll.DirectSignature(core, element.Kind)
				o.Bytes, o.Elements, o.Number = uint8(t.Size), uint8(t.Size/element.Size), number
			}
		}
	}
	return all
})
