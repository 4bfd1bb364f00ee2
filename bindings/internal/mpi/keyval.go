//go:build cgo && linux

package mpi

import (
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
)

// A keyval is an attribute's key, with its callbacks. One that the program has freed lives on while attributes have it.
type keyval struct {
	number                  int32
	kind                    kind
	onCopy, onDelete, state pointer
	inFortran               atomic.Bool // its callbacks see values as Fortran does

	// Under the lock of keys:
	uses  int
	freed bool
}

const firstKey = 1024 // above the predefined ones

var keys = struct {
	sync.Mutex
	made int32
	live map[int32]*keyval
}{live: map[int32]*keyval{}}

func keyOf(number int32, of kind) *keyval {
	keys.Lock()
	defer keys.Unlock()
	k := keys.live[number]
	if k == nil || k.kind != of {
		fail(errKeyval, "%d is no attribute key that the program has made for this kind of object", number)
	}
	return k
}

func CreateKeyval(of kind, onCopy, onDelete pointer, number *int32, state pointer) {
	keys.Lock()
	defer keys.Unlock()
	*need(number) = firstKey + keys.made
	keys.made++
	keys.live[*number] = &keyval{number: *number, kind: of, onCopy: onCopy, onDelete: onDelete, state: state}
}

func FreeKeyval(of kind, number *int32) {
	keyOf(*need(number), of).update(0, true)
	*number = abi.KEYVAL_INVALID
}

// update counts the attributes that take or give up k.
func (k *keyval) update(uses int, free bool) {
	keys.Lock()
	defer keys.Unlock()
	k.uses, k.freed = k.uses+uses, k.freed || free
	if k.freed && k.uses == 0 {
		delete(keys.live, k.number)
	}
}

func XKeyvalSetFortran(number int32) {
	keys.Lock()
	defer keys.Unlock()
	k := keys.live[number]
	if k == nil {
		fail(errKeyval, "%d is no attribute key that the program has made", number)
	}
	k.inFortran.Store(true)
}
