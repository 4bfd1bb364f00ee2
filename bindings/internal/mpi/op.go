//go:build cgo && linux

package mpi

import (
	"math"
	"runtime"
	"sync/atomic"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
	"github.com/sennit-go/sennit/job"
)

// A userOp is the program's own operation. Package job keeps the ranks in order for any.
type userOp struct {
	function pointer
	commutes bool
	latest   atomic.Pointer[userCall] // as naming an operation takes longer than a small reduction
}

func (o *userOp) on(dtype handle, layout *datatype.Type) reducer {
	call := o.latest.Load()
	if call == nil || call.handle != dtype || call.layout != layout {
		call = &userCall{function: o.function, handle: dtype, layout: layout}
		call.op = job.NewOp("the program's", max(1, layout.Size), call.combine)
		o.latest.Store(call)
	}
	return call
}

func reducerOf(op, dtype handle) reducer {
	layout := committedType(dtype)
	name, predefined := opNames[op]
	if !predefined {
		return userOps.get(op).on(dtype, layout)
	}
	how := predefinedReducers()[reducerKey{op, layout.Unit}]
	if how == nil && layout.Size == 0 {
		return &typedReducer[byte]{job.Sum} // which has nothing to add
	} else if how == nil {
		fail(errOp, "%s is not defined for this datatype", name)
	}
	return how
}

// A userCall is a userOp on one datatype.
type userCall struct {
	typedReducer[byte]
	function pointer
	handle   handle
	layout   *datatype.Type
}

// maxAlignment is the strictest that a C type has.
const maxAlignment = 16

// combine adapts package job's dst = left op right to MPI's inout = in op inout.
func (u *userCall) combine(dst, left, right []byte) {
	t := u.layout
	for limit := math.MaxInt32 * min(t.Size, math.MaxInt32); len(dst) > limit; dst, left, right = dst[limit:], left[limit:], right[limit:] {
		u.combine(dst[:limit], left[:limit], right[:limit])
	}
	count := len(dst) / t.Size
	// Packed items serve as they are if they have no gaps, and are aligned as their type could need.
	asItems := func(packed []byte) (pointer, bool) {
		at := pointerTo(packed) - pointer(t.TrueLower)
		return at, t.Contiguous(2) && at%pointer(min(t.Size&-t.Size, maxAlignment)) == 0
	}
	in, direct := asItems(left)
	if !direct {
		var memory pointer
		in, memory = u.unpackInC(left, count)
		defer deallocate(memory)
	}
	if inout, direct := asItems(right); direct && pointerTo(dst) == pointerTo(right) {
		callOp(u.function, in, inout, count, u.handle)
	} else {
		inout, memory := u.unpackInC(right, count)
		defer deallocate(memory)
		callOp(u.function, in, inout, count, u.handle)
		t.Pack(dst, inout.address())
	}
	runtime.KeepAlive(left)
	runtime.KeepAlive(right)
}

// unpackInC unpacks items into new memory, which covers their padding too.
func (u *userCall) unpackInC(packed []byte, count int) (items, memory pointer) {
	t := u.layout
	last := (count - 1) * t.Extent
	low := (min(t.TrueLower, t.Lower) + min(last, 0)) &^ (maxAlignment - 1)
	high := max(t.TrueLower+t.TrueExtent, t.Lower+t.Extent) + max(last, 0)
	memory = allocate(high - low)
	items = memory - pointer(low)
	t.Unpack(packed, items.address())
	return items, memory
}

func OpCreate(function pointer, commutes int32, result *handle) {
	if function == 0 {
		fail(errArg, "the function is NULL")
	}
	*need(result) = userOps.add(&userOp{function: function, commutes: commutes != 0})
}

func OpCommutative(op handle, commutes *int32) {
	if _, predefined := opNames[op]; predefined {
		*need(commutes) = flagOf(op != opReplace && op != opNoOp)
	} else {
		*need(commutes) = flagOf(userOps.get(op).commutes)
	}
}

func OpFree(op *handle) {
	userOps.remove(*need(op))
	*op = opNull
}

func ReduceLocal(in, inout pointer, count int, dtype, op handle) {
	how, from, to := reducerOf(op, dtype), bufferOf(in, count, dtype), bufferOf(inout, count, dtype)
	checkApart(from, to)
	must(move(from.hostView(), to.hostView().load(), how.local))
}
