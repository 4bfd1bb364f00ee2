// Package mpi is the MPI 5 standard ABI over packages sennit and job. It needs Linux and cgo.
//
// Each function that bindings/mpi/mpi.h marks SENNIT_GO is exported as sennit_MPI_Name, with the same
// parameters, and the C library there forwards to it. One marked SENNIT_BLOCKING goes to the export of
// its non-blocking form. An export returns nothing. If it fails, it leaves the failure in a thread-local
// variable, and C runs the error handler.
//
// Inside the package a failure travels as a panic, from
// fail to the exported function's deferred guard, so that checking an argument takes one line.
//
// A communicator is a job.Group. Its messages go through the group's space, with MPI's tags as they
// are, and its collectives are job's, on the packed bytes.
package mpi
