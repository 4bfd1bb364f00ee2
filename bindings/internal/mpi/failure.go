//go:build cgo && linux

package mpi

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/bindings/internal/mpi/gpumem"
	"github.com/sennit-go/sennit/job"
)

// A failure is an MPI error.
type failure struct {
	class     int32
	cause     string
	on        *object // whose handler it goes to; nil until that is known
	requested bool    // by MPI_Comm_call_errhandler
	ofGPU     bool    // this rank could not reach a buffer there
}

func (f *failure) Error() string { return f.cause }

func newFailure(class int32, format string, args ...any) *failure {
	return &failure{class: class, cause: fmt.Sprintf(format, args...)}
}

// fail ends the exported function that is running.
func fail(class int32, format string, args ...any) { panic(newFailure(class, format, args...)) }

// classify gives an error of package sennit or job its class.
func classify(err error) *failure {
	f := &failure{class: errOther, cause: err.Error()}
	switch {
	case errors.As(err, &f):
	case errors.Is(err, gpumem.ErrRange):
		f.class, f.ofGPU = errBuffer, true
	case errors.Is(err, gpumem.ErrCopy), errors.Is(err, sennit.ErrDevice):
		f.ofGPU = true
	case errors.Is(err, job.ErrMismatch):
		f.class = errNotSame
	case errors.Is(err, sennit.ErrTruncated):
		f.class = errTruncate
	case errors.Is(err, sennit.ErrPeerLost), errors.Is(err, sennit.ErrPeerClosed):
		f.class = errRankGone
	}
	return f
}

func must(err error) {
	if err != nil {
		panic(classify(err))
	}
}

// recovered gives the failure that a panic stands for. Any other panic is a fault in the library.
func recovered(value any) *failure {
	if f, ok := value.(*failure); ok {
		return f
	}
	return newFailure(errIntern, "a fault in Sennit: %v", value)
}

// raise ends the exported function that is running with a failure, unless that is nil.
func raise(f *failure) {
	if f != nil {
		panic(f)
	}
}

// attempt gives the failure of work, if any. Unless that names an object, it is for the handler of on.
func attempt(on *object, work func()) (f *failure) {
	defer func() {
		if value := recover(); value != nil {
			copied := *recovered(value)
			copied.on, f = cmp.Or(copied.on, on), &copied
		}
	}()
	work()
	return nil
}

// A cFailure is layer.h's struct failure.
type cFailure struct {
	code, fatal, requested int32
	object                 handle
	handler                pointer
	cause                  [472]byte
}

// forC describes a failure in memory that C is to free. on is what the call was about.
func (f *failure) forC(on handle) uintptr {
	memory := uintptr(allocate(sizeOf[cFailure]()))
	r := at[cFailure](memory)
	*r = cFailure{code: f.class, requested: flagOf(f.requested), fatal: 1}
	if o := cmp.Or(f.on, responsible(on)); o != nil {
		h := o.handler.Load()
		r.object, r.handler, r.fatal = o.handle, h.function, flagOf(h.fatal)
	}
	putText(&r.cause[0], len(r.cause), f.cause)
	return memory
}
