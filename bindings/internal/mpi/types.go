//go:build cgo && linux

package mpi

// #include "../../mpi/mpi.h"
import "C"

import (
	"math"
	"sync/atomic"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
)

const combinerNamed = C.MPI_COMBINER_NAMED

// A typeObject is what a datatype's handle stands for. Operations and other types keep what they
// need of it, so it can be freed at any time. Only the program's own reductions need the handle.
type typeObject struct {
	*datatype.Type
	constructor
	predefined handle // or 0
	committed  atomic.Bool
	holders    atomic.Int32 // the program, until it frees the handle, and the reductions that are active
	freed      atomic.Bool
	name       objectName
}

// register gives the type a handle, which the program holds.
func (t *typeObject) register() handle {
	t.holders.Store(1)
	return types.add(t)
}

func (t *typeObject) release(own handle) {
	if t.holders.Add(-1) == 0 {
		types.remove(own)
	}
}

// A constructor is the call that made a type, in the order that MPI_Type_get_contents gives it.
type constructor struct {
	combiner        int32
	ints, addresses []int
	from            []*typeObject
}

func typeOf(h handle) *typeObject {
	if i := h - typeNull; i < handle(len(predefinedTypes)) && predefinedTypes[i] != nil {
		return predefinedTypes[i]
	}
	return types.get(h)
}

// committedType is typeOf for moving data.
func committedType(h handle) *datatype.Type {
	t := typeOf(h)
	if !t.committed.Load() {
		fail(errType, "the datatype has not been committed")
	}
	return t.Type
}

// narrow gives MPI_UNDEFINED for a number that an int cannot hold.
func narrow(n int) int32 {
	if n > math.MaxInt32 {
		return undefined
	}
	return int32(n)
}

//export sennit_MPI_Type_commit
func sennit_MPI_Type_commit(h *handle) {
	defer guard(commNull)
	typeOf(*need(h)).committed.Store(true)
}

//export sennit_MPI_Type_free
func sennit_MPI_Type_free(h *handle) {
	defer guard(commNull)
	t := types.get(*need(h))
	if t.freed.Swap(true) {
		fail(errType, "the datatype has been freed already")
	}
	t.release(*h)
	*h = typeNull
}

//export sennit_MPI_Type_size
func sennit_MPI_Type_size(h handle, size *int32) {
	defer guard(commNull)
	*need(size) = narrow(typeOf(h).Size)
}

//export sennit_MPI_Type_size_x
func sennit_MPI_Type_size_x(h handle, size *int64) {
	defer guard(commNull)
	*need(size) = int64(typeOf(h).Size)
}

//export sennit_MPI_Type_get_extent
func sennit_MPI_Type_get_extent(h handle, lower, extent *int64) {
	defer guard(commNull)
	t := typeOf(h)
	*need(lower), *need(extent) = int64(t.Lower), int64(t.Extent)
}

//export sennit_MPI_Type_get_true_extent
func sennit_MPI_Type_get_true_extent(h handle, lower, extent *int64) {
	defer guard(commNull)
	t := typeOf(h)
	*need(lower), *need(extent) = int64(t.TrueLower), int64(t.TrueExtent)
}

//export sennit_MPI_Type_get_envelope
func sennit_MPI_Type_get_envelope(h handle, nints, naddresses, ntypes, combiner *int32) {
	defer guard(commNull)
	r := typeOf(h).constructor
	*need(nints), *need(naddresses), *need(ntypes) = int32(len(r.ints)), int32(len(r.addresses)), int32(len(r.from))
	*need(combiner) = r.combiner
}

//export sennit_MPI_Type_get_contents
func sennit_MPI_Type_get_contents(h handle, nints, naddresses, ntypes int32, integers *int32, addresses *int64, from *handle) {
	defer guard(commNull)
	r := types.get(h).constructor
	if int(nints) < len(r.ints) || int(naddresses) < len(r.addresses) || int(ntypes) < len(r.from) {
		fail(errArg, "the datatype needs room for %d integers, %d addresses and %d datatypes", len(r.ints), len(r.addresses), len(r.from))
	}
	putInts(integers, r.ints)
	putInts(addresses, r.addresses)
	for i, out := 0, array(from, int32(len(r.from))); i < len(out); i++ {
		out[i] = r.from[i].predefined
		if out[i] == 0 {
			out[i] = r.from[i].copyWith(r.from[i].constructor)
		}
	}
}

//export sennit_MPI_Type_match_size
func sennit_MPI_Type_match_size(class, size int32, result *handle) {
	defer guard(commNull)
	kinds := map[int32]datatype.Kind{C.MPI_TYPECLASS_INTEGER: datatype.Signed, C.MPI_TYPECLASS_REAL: datatype.Float, C.MPI_TYPECLASS_COMPLEX: datatype.Complex}
	for _, t := range predefinedTypes {
		if t != nil && t.Kind == kinds[class] && t.Size == int(size) {
			*need(result) = t.predefined
			return
		}
	}
	fail(errArg, "no datatype of class %d has %d bytes", class, size)
}

//export sennit_MPI_Type_set_name
func sennit_MPI_Type_set_name(h handle, name *byte) {
	defer guard(commNull)
	typeOf(h).name.set(textAt(name))
}

//export sennit_MPI_Type_get_name
func sennit_MPI_Type_get_name(h handle, name *byte, length *int32) {
	defer guard(commNull)
	if h == typeNull {
		*need(length) = putText(name, mostNameBytes, "MPI_DATATYPE_NULL")
	} else {
		*need(length) = typeOf(h).name.put(name)
	}
}

//export sennit_MPI_Get_address
func sennit_MPI_Get_address(location pointer, address *int64) {
	defer guard(commNull)
	*need(address) = int64(location)
}

//export sennit_MPI_Get_count
func sennit_MPI_Get_count(s *status, h handle, count *int32) {
	defer guard(commNull)
	switch bytes, size := need(s).bytes(), typeOf(h).Size; {
	case bytes == 0:
		*need(count) = 0
	case size == 0 || bytes%size != 0:
		*need(count) = undefined
	default:
		*need(count) = narrow(bytes / size)
	}
}

func elementsIn(s *status, h handle) int {
	if count, whole := typeOf(h).Elements(need(s).bytes()); whole {
		return count
	}
	return undefined
}

//export sennit_MPI_Get_elements
func sennit_MPI_Get_elements(s *status, h handle, count *int32) {
	defer guard(commNull)
	*need(count) = narrow(elementsIn(s, h))
}

//export sennit_MPI_Get_elements_x
func sennit_MPI_Get_elements_x(s *status, h handle, count *int64) {
	defer guard(commNull)
	*need(count) = int64(elementsIn(s, h))
}
