//go:build cgo

// Package python is the half of the Python package that lives in libsennit.so. Its one caller is the C extension in
// bindings/python/extension, which is built from the same source. See docs/internals/python.md.
//
// The extension makes every call through sennit_py_call, with the number of a row of the table in table.go. The call
// gives its reply at once, or waits for it on the calling thread, or starts an operation whose reply goes to a port:
// the completion queue of one event loop.
//
// No Go pointer crosses as such. Python refers to Go's objects by handle, and keeps each buffer that it passes
// alive until the reply. Device memory is wrapped from the call until just before its reply.
package python
