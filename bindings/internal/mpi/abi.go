//go:build cgo && linux

package mpi

// #include "../../mpi/mpi.h"
import "C"

import "github.com/sennit-go/sennit/bindings/internal/mpi/datatype"

// A handle is any of MPI's. They are small integers in pointer types, which Go must not take for pointers.
type handle uintptr

// A pointer is one that belongs to the program: a buffer, a function, or an attribute's value.
type pointer uintptr

type status C.MPI_Status

const (
	opNull         handle = 0x20
	commNull       handle = 0x100
	commWorld      handle = 0x101
	commSelf       handle = 0x102
	groupNull      handle = 0x108
	groupEmpty     handle = 0x109
	messageNull    handle = 0x128
	messageNoProc  handle = 0x129
	infoNull       handle = 0x130
	infoEnv        handle = 0x131
	handlerNull    handle = 0x140
	errorsAreFatal handle = 0x141
	errorsAbort    handle = 0x142
	errorsReturn   handle = 0x143
	requestNull    handle = 0x180
	typeNull       handle = 0x200

	inPlace         pointer = 1
	bufferAutomatic pointer = 2
	unweighted      pointer = 10
	commDupFunction pointer = 1
)

const (
	anySource = C.MPI_ANY_SOURCE
	anyTag    = C.MPI_ANY_TAG
	procNull  = C.MPI_PROC_NULL
	undefined = C.MPI_UNDEFINED

	errArg      = C.MPI_ERR_ARG
	errBuffer   = C.MPI_ERR_BUFFER
	errComm     = C.MPI_ERR_COMM
	errCount    = C.MPI_ERR_COUNT
	errDims     = C.MPI_ERR_DIMS
	errGroup    = C.MPI_ERR_GROUP
	errInStatus = C.MPI_ERR_IN_STATUS
	errIntern   = C.MPI_ERR_INTERN
	errKeyval   = C.MPI_ERR_KEYVAL
	errNoMem    = C.MPI_ERR_NO_MEM
	errNotSame  = C.MPI_ERR_NOT_SAME
	errOp       = C.MPI_ERR_OP
	errOther    = C.MPI_ERR_OTHER
	errRank     = C.MPI_ERR_RANK
	errRankGone = C.MPI_ERR_PROC_ABORTED
	errRequest  = C.MPI_ERR_REQUEST
	errRoot     = C.MPI_ERR_ROOT
	errTag      = C.MPI_ERR_TAG
	errTopology = C.MPI_ERR_TOPOLOGY
	errTruncate = C.MPI_ERR_TRUNCATE
	errType     = C.MPI_ERR_TYPE

	mostNameBytes = C.MPI_MAX_OBJECT_NAME
)

// An outcome is what a status says.
type outcome struct {
	source, tag int32
	bytes       int
	cancelled   bool
}

var (
	emptyOutcome    = outcome{source: anySource, tag: anyTag}
	procNullOutcome = outcome{source: procNull, tag: anyTag}
)

// set leaves MPI_ERROR alone, as the standard asks. s may be MPI_STATUS_IGNORE.
func (s *status) set(o outcome) {
	if s != nil {
		s.MPI_SOURCE, s.MPI_TAG = C.int(o.source), C.int(o.tag)
		s.MPI_internal = [5]C.int{C.int(o.bytes), C.int(o.bytes >> 32), C.int(flagOf(o.cancelled))}
	}
}

func (s *status) setError(class int32) {
	if s != nil {
		s.MPI_ERROR = C.int(class)
	}
}

// setEmpty is for a request that is null or inactive.
func (s *status) setEmpty() {
	s.set(emptyOutcome)
	s.setError(0)
}

func (s *status) bytes() int { return int(uint32(s.MPI_internal[0])) | int(s.MPI_internal[1])<<32 }

func (s *status) cancelled() bool { return s.MPI_internal[2] != 0 }

func (p pointer) address() datatype.Address { return datatype.Address(p) }
