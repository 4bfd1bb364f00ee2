//go:build cgo && linux

package mpi

// #include "../../mpi/mpi.h"
import "C"

import (
	"math"
	"slices"
	"sync"
)

// A keyval is an attribute's key, with its callbacks. One that the program has freed lives on in the attributes that have it.
type keyval struct {
	number                  int32
	onCopy, onDelete, state pointer
}

type attribute struct {
	key   *keyval
	value pointer
}

const firstKey = 1024 // above the predefined ones

var keys = struct {
	sync.Mutex
	made int32
	live map[int32]*keyval
}{live: map[int32]*keyval{}}

func keyOf(number int32) *keyval {
	keys.Lock()
	defer keys.Unlock()
	k := keys.live[number]
	if k == nil {
		fail(errKeyval, "%d is no attribute key that the program has made", number)
	}
	return k
}

// constants are the predefined attributes. The program gets pointers to them, so they are in C's memory.
var constants = sync.OnceValue(func() map[int32]pointer {
	values := map[int32]int32{
		C.MPI_TAG_UB: math.MaxInt32, C.MPI_IO: anySource, C.MPI_HOST: procNull, C.MPI_WTIME_IS_GLOBAL: 0,
		C.MPI_APPNUM: 0, C.MPI_LASTUSEDCODE: C.MPI_ERR_LASTCODE, C.MPI_UNIVERSE_SIZE: 0,
	}
	places := map[int32]pointer{}
	for number, value := range values {
		places[number] = allocate(C.sizeof_int)
		*intAt(places[number]) = value
	}
	return places
})

func intAt(p pointer) *int32 { return &elementsOf[int32](p.address().Bytes(C.sizeof_int))[0] }

func constantAttribute(number int32) *int32 { return intAt(constants()[number]) }

// The program's callbacks may call MPI, so they run with no lock held.

func (c *comm) listAttributes() []attribute {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.attributes)
}

func (c *comm) addAttribute(a attribute) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attributes = append(c.attributes, a)
}

func (c *comm) attribute(k *keyval) (value pointer, found bool) {
	for _, a := range c.listAttributes() {
		if a.key == k {
			return a.value, true
		}
	}
	return 0, false
}

func (c *comm) dropAttribute(k *keyval) {
	if value, found := c.attribute(k); found && k.onDelete != 0 {
		if code := callDelete(k, c.handle, value); code != 0 {
			fail(code, "the delete function of attribute %d returned %d", k.number, code)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attributes = slices.DeleteFunc(c.attributes, func(a attribute) bool { return a.key == k })
}

// dropAttributes deletes the newest attribute first, as MPI_Finalize must.
func (c *comm) dropAttributes() {
	for _, a := range slices.Backward(c.listAttributes()) {
		c.dropAttribute(a.key)
	}
}

func (c *comm) copyAttributes(to *comm) *failure {
	for _, a := range c.listAttributes() {
		keep, code := a.key.onCopy == commDupFunction, int32(0)
		if a.key.onCopy > commDupFunction {
			a.value, keep, code = callCopy(a.key, c.handle, a.value)
		}
		if code != 0 {
			return newFailure(code, "the copy function of attribute %d returned %d", a.key.number, code)
		} else if keep {
			to.addAttribute(a)
		}
	}
	return nil
}

//export sennit_MPI_Comm_create_keyval
func sennit_MPI_Comm_create_keyval(onCopy, onDelete pointer, number *int32, state pointer) {
	defer guard(commNull)
	keys.Lock()
	defer keys.Unlock()
	*need(number) = firstKey + keys.made
	keys.made++
	keys.live[*number] = &keyval{*number, onCopy, onDelete, state}
}

//export sennit_MPI_Comm_free_keyval
func sennit_MPI_Comm_free_keyval(number *int32) {
	defer guard(commNull)
	keyOf(*need(number))
	keys.Lock()
	defer keys.Unlock()
	delete(keys.live, *number)
	*number = C.MPI_KEYVAL_INVALID
}

// keyOn is like keyOf, but also finds a freed key while c has its attribute.
func (c *comm) keyOn(number int32) *keyval {
	for _, a := range c.listAttributes() {
		if a.key.number == number {
			return a.key
		}
	}
	return keyOf(number)
}

//export sennit_MPI_Comm_set_attr
func sennit_MPI_Comm_set_attr(on handle, number int32, value pointer) {
	defer guard(on)
	c, k := commOf(on), keyOf(number)
	c.dropAttribute(k)
	c.addAttribute(attribute{k, value})
}

//export sennit_MPI_Comm_get_attr
func sennit_MPI_Comm_get_attr(on handle, number int32, result *pointer, flag *int32) {
	defer guard(on)
	c := commOf(on)
	value, found := constants()[number]
	if !found {
		value, found = c.attribute(c.keyOn(number))
	}
	*need(flag) = flagOf(found)
	if found {
		*need(result) = value
	}
}

//export sennit_MPI_Comm_delete_attr
func sennit_MPI_Comm_delete_attr(on handle, number int32) {
	defer guard(on)
	c := commOf(on)
	c.dropAttribute(c.keyOn(number))
}
