//go:build cgo && linux

package mpi

// #include "../../mpi/mpi.h"
import "C"

import (
	"slices"

	"github.com/sennit-go/sennit/bindings/internal/mpi/datatype"
)

// build gives a handle to the type that a constructor has made.
func (r constructor) build(layout *datatype.Type, err error) handle {
	if err != nil {
		fail(errArg, "the datatype is too large: %v", err)
	}
	return (&typeObject{Type: layout, constructor: r}).register()
}

func (t *typeObject) copyWith(r constructor) handle {
	copied := &typeObject{Type: t.Type, constructor: r}
	copied.committed.Store(t.committed.Load())
	return copied.register()
}

func newConstructor(combiner int32, from handle, addresses []int, ints ...int) constructor {
	return constructor{combiner, ints, addresses, []*typeObject{typeOf(from)}}
}

// scaled turns a number of the old type's extents into bytes.
func (r constructor) scaled(items int) int {
	if _, err := r.from[0].Bytes(items); err != nil {
		r.build(nil, err)
	}
	return items * r.from[0].Extent
}

func (r constructor) strided(count, length int32, strideBytes int) handle {
	return r.build(datatype.Join(datatype.Part{Count: checkCount(count), Length: checkLength(length), Stride: strideBytes, Of: r.from[0].Type}))
}

// blocks gives a part for each offset. There is one length for each or for all, and so for the types.
func (r constructor) blocks(lengths, offsets []int, inBytes bool) []datatype.Part {
	parts := make([]datatype.Part, len(offsets))
	for i, offset := range offsets {
		if !inBytes {
			offset = r.scaled(offset)
		}
		parts[i] = datatype.Part{Offset: offset, Count: 1, Length: checkLength(int32(lengths[i%len(lengths)])), Of: r.from[i%len(r.from)].Type}
	}
	return parts
}

//export sennit_MPI_Type_contiguous
func sennit_MPI_Type_contiguous(count int32, old handle, result *handle) {
	defer guard(commNull)
	*need(result) = newConstructor(C.MPI_COMBINER_CONTIGUOUS, old, nil, checkCount(count)).strided(1, count, 0)
}

//export sennit_MPI_Type_vector
func sennit_MPI_Type_vector(count, length, stride int32, old handle, result *handle) {
	defer guard(commNull)
	r := newConstructor(C.MPI_COMBINER_VECTOR, old, nil, int(count), int(length), int(stride))
	*need(result) = r.strided(count, length, r.scaled(int(stride)))
}

//export sennit_MPI_Type_create_hvector
func sennit_MPI_Type_create_hvector(count, length int32, stride int64, old handle, result *handle) {
	defer guard(commNull)
	r := newConstructor(C.MPI_COMBINER_HVECTOR, old, []int{int(stride)}, int(count), int(length))
	*need(result) = r.strided(count, length, int(stride))
}

//export sennit_MPI_Type_indexed
func sennit_MPI_Type_indexed(count int32, lengthsAt, offsetsAt *int32, old handle, result *handle) {
	defer guard(commNull)
	lengths, offsets := ints(array(lengthsAt, count)), ints(array(offsetsAt, count))
	r := newConstructor(C.MPI_COMBINER_INDEXED, old, nil, slices.Concat([]int{int(count)}, lengths, offsets)...)
	*need(result) = r.build(datatype.Join(r.blocks(lengths, offsets, false)...))
}

//export sennit_MPI_Type_create_hindexed
func sennit_MPI_Type_create_hindexed(count int32, lengthsAt *int32, offsetsAt *int64, old handle, result *handle) {
	defer guard(commNull)
	lengths, offsets := ints(array(lengthsAt, count)), ints(array(offsetsAt, count))
	r := newConstructor(C.MPI_COMBINER_HINDEXED, old, offsets, append([]int{int(count)}, lengths...)...)
	*need(result) = r.build(datatype.Join(r.blocks(lengths, offsets, true)...))
}

//export sennit_MPI_Type_create_indexed_block
func sennit_MPI_Type_create_indexed_block(count, length int32, offsetsAt *int32, old handle, result *handle) {
	defer guard(commNull)
	offsets := ints(array(offsetsAt, count))
	r := newConstructor(C.MPI_COMBINER_INDEXED_BLOCK, old, nil, append([]int{int(count), checkLength(length)}, offsets...)...)
	*need(result) = r.build(datatype.Join(r.blocks([]int{int(length)}, offsets, false)...))
}

//export sennit_MPI_Type_create_hindexed_block
func sennit_MPI_Type_create_hindexed_block(count, length int32, offsetsAt *int64, old handle, result *handle) {
	defer guard(commNull)
	offsets := ints(array(offsetsAt, count))
	r := newConstructor(C.MPI_COMBINER_HINDEXED_BLOCK, old, offsets, int(count), checkLength(length))
	*need(result) = r.build(datatype.Join(r.blocks([]int{int(length)}, offsets, true)...))
}

//export sennit_MPI_Type_create_struct
func sennit_MPI_Type_create_struct(count int32, lengthsAt *int32, offsetsAt *int64, fields, result *handle) {
	defer guard(commNull)
	lengths, offsets := ints(array(lengthsAt, count)), ints(array(offsetsAt, count))
	r := constructor{combiner: C.MPI_COMBINER_STRUCT, ints: append([]int{int(count)}, lengths...), addresses: offsets}
	for _, field := range array(fields, count) {
		r.from = append(r.from, typeOf(field))
	}
	*need(result) = r.build(datatype.Struct(r.blocks(lengths, offsets, true)...))
}

//export sennit_MPI_Type_create_subarray
func sennit_MPI_Type_create_subarray(ndims int32, sizesAt, subsizesAt, startsAt *int32, order int32, old handle, result *handle) {
	defer guard(commNull)
	if ndims < 1 {
		fail(errDims, "the number of dimensions is %d, and must be positive", ndims)
	}
	sizes, subsizes, starts := list(sizesAt, ndims), list(subsizesAt, ndims), list(startsAt, ndims)
	for d, size := range sizes {
		if size < 1 || subsizes[d] < 0 || starts[d] < 0 || starts[d]+subsizes[d] > size {
			fail(errArg, "in dimension %d, %d items from %d on are not within %d", d, subsizes[d], starts[d], size)
		}
	}
	r := newConstructor(C.MPI_COMBINER_SUBARRAY, old, nil, slices.Concat([]int{int(ndims)}, sizes, subsizes, starts, []int{int(order)})...)
	if order == C.MPI_ORDER_FORTRAN {
		slices.Reverse(sizes)
		slices.Reverse(subsizes)
		slices.Reverse(starts)
	} else if order != C.MPI_ORDER_C {
		fail(errArg, "the order is %d, but accepts MPI_ORDER_C or MPI_ORDER_FORTRAN", order)
	}
	*need(result) = r.build(r.from[0].Subarray(sizes, subsizes, starts))
}

//export sennit_MPI_Type_create_resized
func sennit_MPI_Type_create_resized(old handle, lower, extent int64, result *handle) {
	defer guard(commNull)
	r := newConstructor(C.MPI_COMBINER_RESIZED, old, []int{int(lower), int(extent)})
	*need(result) = r.build(r.from[0].Resized(int(lower), int(extent)))
}

//export sennit_MPI_Type_dup
func sennit_MPI_Type_dup(old handle, result *handle) {
	defer guard(commNull)
	*need(result) = typeOf(old).copyWith(newConstructor(C.MPI_COMBINER_DUP, old, nil))
}
