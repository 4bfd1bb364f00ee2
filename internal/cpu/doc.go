// Package cpu holds the few instructions that Go does not offer. They are hints, which cannot
// fault: other architectures do without, and lose only time.
package cpu
