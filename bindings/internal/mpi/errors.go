//go:build cgo && linux

package mpi

// #include "../../mpi/mpi.h"
import "C"

import (
	"fmt"
	"sync"
	"sync/atomic"
)

const errHandler = C.MPI_ERR_ERRHANDLER

// raise ends the exported function that is running with a failure, unless that is nil.
func raise(f *failure) {
	if f != nil {
		panic(f)
	}
}

// A handler is an error handler. One of the program's own lives while a handle or a communicator has it.
type handler struct {
	handle   handle
	fatal    bool
	function pointer
	holders  atomic.Int32
}

var predefinedHandlers = map[handle]*handler{
	errorsAreFatal: {handle: errorsAreFatal, fatal: true},
	errorsAbort:    {handle: errorsAbort, fatal: true},
	errorsReturn:   {handle: errorsReturn},
}

func handlerOf(h handle) *handler {
	if predefined := predefinedHandlers[h]; predefined != nil {
		return predefined
	}
	return handlers.get(h)
}

func (h *handler) hold() *handler {
	h.holders.Add(1)
	return h
}

func (h *handler) release() {
	if h.holders.Add(-1) == 0 && h.function != 0 {
		handlers.remove(h.handle)
	}
}

//export sennit_MPI_Comm_create_errhandler
func sennit_MPI_Comm_create_errhandler(function pointer, result *handle) {
	defer guard(commNull)
	need(result)
	if function == 0 {
		fail(errArg, "the function is NULL")
	}
	h := &handler{function: function}
	h.handle = handlers.add(h.hold())
	*result = h.handle
}

//export sennit_MPI_Comm_set_errhandler
func sennit_MPI_Comm_set_errhandler(on, h handle) {
	defer guard(on)
	c := commOf(on)
	c.handler.Swap(handlerOf(h).hold()).release()
	c.handlerSet.Store(true)
}

//export sennit_MPI_Comm_get_errhandler
func sennit_MPI_Comm_get_errhandler(on handle, result *handle) {
	defer guard(on)
	*need(result) = commOf(on).handler.Load().hold().handle
}

//export sennit_MPI_Comm_call_errhandler
func sennit_MPI_Comm_call_errhandler(on handle, code int32) {
	defer guard(on)
	_, text, _ := describe(code)
	panic(&failure{class: code, cause: text, comm: commOf(on), requested: true})
}

//export sennit_MPI_Errhandler_free
func sennit_MPI_Errhandler_free(h *handle) {
	defer guard(commNull)
	handlerOf(*need(h)).release()
	*h = handlerNull
}

// added has the program's own error classes and codes, which follow MPI_ERR_LASTCODE.
var added struct {
	sync.Mutex
	codes []addedCode
}

type addedCode struct {
	class int32
	text  string
}

const firstAdded = C.MPI_ERR_LASTCODE + 1

var classTexts = map[int32]string{
	0:                    "no error",
	errArg:               "invalid argument",
	errBuffer:            "invalid buffer",
	errComm:              "invalid communicator",
	errCount:             "invalid count",
	errDims:              "invalid dimensions",
	errGroup:             "invalid group",
	errHandler:           "invalid error handler",
	errInStatus:          "the error is in a status",
	errInfo:              "invalid info object",
	errIntern:            "a fault in the MPI library",
	errKeyval:            "invalid attribute key",
	errNoMem:             "out of memory",
	errNotSame:           "ranks disagree on a collective",
	errOp:                "invalid operation",
	errOther:             "an error that no other class covers",
	errRank:              "invalid rank",
	errRankGone:          "a rank has died or left",
	errRequest:           "invalid request",
	errRoot:              "invalid root",
	errTag:               "invalid tag",
	errTopology:          "invalid topology",
	errTruncate:          "the message is larger than the buffer",
	errType:              "invalid datatype",
	C.MPI_ERR_INFO_KEY:   "invalid info key",
	C.MPI_ERR_INFO_NOKEY: "no such info key",
	C.MPI_ERR_INFO_VALUE: "invalid info value",
	C.MPI_ERR_PENDING:    "the request has yet to complete",
	C.MPI_ERR_UNKNOWN:    "unknown error",
}

func describe(code int32) (class int32, text string, known bool) {
	added.Lock()
	defer added.Unlock()
	if code >= firstAdded && int(code-firstAdded) < len(added.codes) {
		return added.codes[code-firstAdded].class, added.codes[code-firstAdded].text, true
	}
	text = classTexts[code]
	if text == "" {
		text = fmt.Sprintf("error %d, which Sennit itself never gives", code)
	}
	return code, text, code >= 0 && code <= C.MPI_ERR_ABI || code == C.MPI_ERR_LASTCODE
}

func describeKnown(code int32) (class int32, text string) {
	class, text, known := describe(code)
	if !known {
		fail(errArg, "%d is no error code", code)
	}
	return class, text
}

// addCode makes a code of a class, or for class 0, a class.
func addCode(class int32) int32 {
	added.Lock()
	defer added.Unlock()
	code := firstAdded + int32(len(added.codes))
	if class == 0 {
		class = code
		*constantAttribute(C.MPI_LASTUSEDCODE) = code
	}
	added.codes = append(added.codes, addedCode{class: class})
	return code
}

//export sennit_MPI_Error_class
func sennit_MPI_Error_class(code int32, class *int32) {
	defer guard(commNull)
	*need(class), _ = describeKnown(code)
}

//export sennit_MPI_Error_string
func sennit_MPI_Error_string(code int32, out *byte, length *int32) {
	defer guard(commNull)
	_, text := describeKnown(code)
	*need(length) = putText(out, C.MPI_MAX_ERROR_STRING, text)
}

//export sennit_MPI_Add_error_class
func sennit_MPI_Add_error_class(class *int32) {
	defer guard(commNull)
	*need(class) = addCode(0)
}

//export sennit_MPI_Add_error_code
func sennit_MPI_Add_error_code(class int32, code *int32) {
	defer guard(commNull)
	if its, _ := describeKnown(class); its != class || class == 0 {
		fail(errArg, "%d is no class of error", class)
	}
	*need(code) = addCode(class)
}

//export sennit_MPI_Add_error_string
func sennit_MPI_Add_error_string(code int32, text *byte) {
	defer guard(commNull)
	added.Lock()
	defer added.Unlock()
	if code < firstAdded || int(code-firstAdded) >= len(added.codes) {
		fail(errArg, "%d is no error code that the program has added", code)
	}
	added.codes[code-firstAdded].text = textAt(text)
}
