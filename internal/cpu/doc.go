// Package cpu holds the few instructions that Go does not offer. The hints change no memory and
// cannot fault, so leaving them out, as other architectures do, costs only time.
package cpu
