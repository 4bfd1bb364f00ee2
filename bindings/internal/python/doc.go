//go:build cgo

// Package python is the half of the Python package that lives in libsennit.so. Its one caller is
// bindings/python/src/sennit, which is built from the same source.
//
// Python makes every call through sennit_py_call, with a name from the table in call.go. A call
// gives its reply at once, or starts an operation, whose reply goes to a port: a list of replies with a
// descriptor that an event loop can watch. Only the calls named "cancel" and "exit" wait, and Python
// releases its interpreter lock for those.
//
// Calls, collectives, reductions, element types, settings, health and exceptions all cross by name, and
// the side that gets an unknown name fails. names_test.go also compares the tables with Python's source.
//
// No Go pointer crosses. Python refers to Go's objects by handle, keeps each buffer that it passes
// alive until the reply, and gets large received parts in C memory, which it frees. Device memory
// is wrapped from the call until just before its reply, and Python holds received device memory by handle.
package python
