// Libsennit is the shared library under the Python package and the MPI library. They share one
// because a process can hold only one Go runtime. Its imports bring the exported functions.
package main

func main() {}
