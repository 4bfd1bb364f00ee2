//go:build cgo && linux

package main

import _ "github.com/sennit-go/sennit/bindings/internal/mpi"
