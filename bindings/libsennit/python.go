//go:build cgo

package main

import _ "github.com/sennit-go/sennit/bindings/internal/python"
