//go:build race

package suite

// raced says that the race detector is on, which multiplies time and memory.
const raced = true
