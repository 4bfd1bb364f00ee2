// Package gpu tests device memory through the public API. Its tests use the stand-in driver, or with the build tag
// gpu the real one: "make gpu-check" builds them that way, as one program that ends with a benchmark.
package gpu
