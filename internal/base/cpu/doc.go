// Package cpu holds the few instructions that Go does not offer. Each has a plain twin, so other
// architectures do without, and lose only time.
package cpu
