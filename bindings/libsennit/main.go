// Libsennit is the shared library under the Python package and the MPI library. They share one
// because a process can hold only one Go runtime. Its imports bring the exported functions.
package main

import _ "github.com/sennit-go/sennit/bindings/internal/cprocess"

func main() {}
