// Package driver calls CUDA's driver library, which it loads at run time. It needs cgo, and no CUDA header.
package driver
