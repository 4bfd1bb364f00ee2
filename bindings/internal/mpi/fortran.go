//go:build cgo && linux

package mpi

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sennit-go/sennit/bindings/internal/mpi/abi"
)

// Fortran's types are those that gfortran has by default. A program may confirm each of the two things once.
var fortranInfoSet, fortranBooleansSet atomic.Bool

func fortranProperties() []entry {
	all := []entry{{"mpi_logical_size", "4"}, {"mpi_integer_size", "4"}, {"mpi_real_size", "4"}, {"mpi_double_precision_size", "8"}}
	for _, name := range []string{
		"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2", "integer4", "integer8", "integer16",
		"real2", "real4", "real8", "real16", "complex4", "complex8", "complex16", "complex32", "double_complex",
	} {
		all = append(all, entry{fmt.Sprintf("mpi_%s_supported", name), "true"})
	}
	return all
}

func AbiGetFortranInfo(result *handle) {
	*need(result) = infos.add(&info{entries: fortranProperties()})
}

// AbiSetFortranInfo lets a compiler lack a type that the library has.
func AbiSetFortranInfo(h handle) {
	ours := fortranProperties()
	for _, theirs := range infoOf(h).list() {
		i := slices.IndexFunc(ours, func(e entry) bool { return e.key == theirs.key })
		if i >= 0 && ours[i] != theirs && theirs.value != "false" {
			fail(abi.ERR_ABI, "%s is %s in this library, and cannot be %q", theirs.key, ours[i].value, theirs.value)
		}
	}
	if fortranInfoSet.Swap(true) {
		fail(abi.ERR_ABI, "Fortran's properties have been set already")
	}
}

// logicals gives the bytes of .TRUE. and of .FALSE.
func logicals(size int32) (yes, no []byte) {
	if !slices.Contains([]int32{1, 2, 4, 8, 16}, size) {
		fail(errArg, "a LOGICAL has 1, 2, 4, 8 or 16 bytes, and not %d", size)
	}
	yes, no = make([]byte, size), make([]byte, size)
	yes[0] = 1
	return yes, no
}

func AbiGetFortranBooleans(size int32, yesOut, noOut *pointer, isSet *int32) {
	yes, no := logicals(size)
	copy(array(at[byte](uintptr(pointerOf(yesOut))), size), yes)
	copy(array(at[byte](uintptr(pointerOf(noOut))), size), no)
	*need(isSet) = 1
}

func AbiSetFortranBooleans(size int32, theirYes, theirNo pointer) {
	yes, no := logicals(size)
	if !bytes.Equal(array(at[byte](uintptr(theirYes)), size), yes) || !bytes.Equal(array(at[byte](uintptr(theirNo)), size), no) {
		fail(abi.ERR_ABI, ".TRUE. is 1 and .FALSE. is 0 in this library")
	} else if fortranBooleansSet.Swap(true) {
		fail(abi.ERR_ABI, "Fortran's booleans have been set already")
	}
}
