//go:build cgo && linux

package mpi

import (
	"math"
	"slices"
	"sync"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
)

// attributes are those of one object, oldest first.
type attributes struct {
	mu    sync.Mutex
	list  []attribute
	fixed map[int32]pointer // a window's predefined ones, as MPI_Win_get_attr gives them
}

// An attribute that Fortran set is boxed: its value, as C gets it, points to the integer, in memory of its own.
// Both processors put the low half first, so C may read that as an int too.
type attribute struct {
	key     *keyval
	value   pointer
	boxed   bool
	integer pointer // what is in the box, which another thread may free
}

func boxedAttribute(k *keyval, integer pointer) attribute {
	box := allocate(sizeOf[pointer]())
	*at[pointer](uintptr(box)) = integer
	return attribute{k, box, true, integer}
}

func (a attribute) valueFor(fortran bool) pointer {
	if fortran && a.boxed {
		return a.integer
	}
	return a.value
}

// copied gives the attribute for what a's copy function returned. C's has kept the box only if it returned that.
func (a attribute) copied(value pointer, fortran bool) attribute {
	switch {
	case a.boxed && fortran:
		return boxedAttribute(a.key, value)
	case a.boxed && value == a.value:
		return boxedAttribute(a.key, a.integer)
	}
	return attribute{key: a.key, value: value}
}

// constants are the predefined attributes. The program gets pointers to them, so they are in C's memory.
var constants = sync.OnceValue(func() map[int32]pointer {
	values := map[int32]int32{
		abi.TAG_UB: math.MaxInt32, abi.IO: anySource, abi.HOST: procNull, abi.WTIME_IS_GLOBAL: 0,
		abi.APPNUM: 0, abi.LASTUSEDCODE: abi.ERR_LASTCODE, abi.UNIVERSE_SIZE: 0,
	}
	places := map[int32]pointer{}
	for number, value := range values {
		places[number] = allocate(sizeOf[int32]())
		*intAt(places[number]) = value
	}
	return places
})

func intAt(p pointer) *int32 { return &elementsOf[int32](p.address().Bytes(sizeOf[int32]()))[0] }

func constantAttribute(number int32) *int32 { return intAt(constants()[number]) }

// The program's callbacks may call MPI, so they run with no lock held. They are given on, the object's handle.

func (s *attributes) all() []attribute {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.list)
}

// replace gives up a key's attribute, if there is one, and adds any other in the same step.
func (s *attributes) replace(k *keyval, with ...attribute) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.list)
	if i := slices.IndexFunc(s.list, func(a attribute) bool { return a.key == k }); i >= 0 {
		if s.list[i].boxed {
			deallocate(s.list[i].value)
		}
		s.list = slices.Delete(s.list, i, i+1)
	}
	s.list = append(s.list, with...)
	k.update(len(s.list)-before, false)
}

func (s *attributes) find(number int32, of kind) (a attribute, found bool) {
	for _, a := range s.all() {
		if a.key.number == number {
			return a, true
		}
	}
	return attribute{key: keyOf(number, of)}, false
}

// dismiss runs the delete function for a key's attribute, if there is one, and gives the key.
func (s *attributes) dismiss(on handle, number int32, of kind) *keyval {
	a, found := s.find(number, of)
	if found && a.key.onDelete != 0 {
		if code := callDelete(a.key, on, a.valueFor(a.key.inFortran.Load())); code != 0 {
			fail(code, "the delete function of attribute %d returned %d", number, code)
		}
	}
	return a.key
}

// dropAll deletes the newest attribute first, as MPI_Finalize must.
func (s *attributes) dropAll(on handle) {
	for all := s.all(); len(all) > 0; all = s.all() {
		newest := all[len(all)-1].key
		s.replace(s.dismiss(on, newest.number, newest.kind))
	}
}

func (s *attributes) copyTo(on handle, to *attributes) *failure {
	for _, a := range s.all() {
		fortran := a.key.inFortran.Load()
		value, keep, code := a.valueFor(fortran), a.key.onCopy == commDupFunction, int32(0)
		if a.key.onCopy > commDupFunction {
			value, keep, code = callCopy(a.key, on, value)
		}
		if code != 0 {
			return newFailure(code, "the copy function of attribute %d returned %d", a.key.number, code)
		} else if keep {
			to.replace(a.key, a.copied(value, fortran))
		}
	}
	return nil
}

func attributesOf(of kind, on handle) *attributes {
	switch of {
	case commKind:
		return &commOf(on).attributes
	case typeKind:
		return &typeOf(on).attributes
	}
	return &windows.get(on).attributes
}

func SetAttr(of kind, on handle, number int32, value pointer) {
	s, k := attributesOf(of, on), keyOf(number, of)
	s.dismiss(on, number, of)
	s.replace(k, attribute{key: k, value: value})
}

func XSetFortranAttr(of kind, on handle, number int32, value int64) {
	s, k := attributesOf(of, on), keyOf(number, of)
	s.dismiss(on, number, of)
	s.replace(k, boxedAttribute(k, pointer(value)))
}

func GetAttr(of kind, on handle, number int32, result *pointer, flag *int32) {
	s := attributesOf(of, on)
	value, found := s.fixed[number]
	if of == commKind {
		value, found = constants()[number]
	}
	if !found {
		var a attribute
		a, found = s.find(number, of)
		value = a.value
	}
	if *need(flag) = flagOf(found); found {
		*need(result) = value
	}
}

func XGetFortranAttr(of kind, on handle, number int32, result *int64, flag *int32) {
	a, found := attributesOf(of, on).find(number, of)
	if *need(flag) = flagOf(found); found {
		*need(result) = int64(a.valueFor(true))
	}
}

func DeleteAttr(of kind, on handle, number int32) {
	s := attributesOf(of, on)
	s.replace(s.dismiss(on, number, of))
}
