//go:build cgo && linux

package mpi

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/job"
)

// A failure is an MPI error.
type failure struct {
	class     int32
	cause     string
	comm      *comm // whose handler it goes to; nil until that is known
	requested bool  // by MPI_Comm_call_errhandler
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

// guard is deferred by each exported function. on is the communicator that the call is about, or commNull.
func guard(on handle) {
	if value := recover(); value != nil {
		reportPanic(value, on)
	}
}

// reportPanic hands the failure that recover gave to the C library.
func reportPanic(value any, on handle) {
	f := recovered(value)
	if f.comm == nil {
		f.comm = responsible(on)
	}
	reportToC(f)
}

// responsible gives the communicator whose handler gets an error, or nil before MPI_Init. For an
// error that is about none, MPI 4 names MPI_COMM_SELF where MPI 3 named MPI_COMM_WORLD, so the first
// serves once the program has set its handler.
func responsible(on handle) *comm {
	w := current.Load()
	if w == nil {
		return nil
	}
	if c := w.find(on); c != nil {
		return c
	}
	if w.self.handlerSet.Load() {
		return w.self
	}
	return w.all
}
