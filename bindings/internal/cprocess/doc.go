// Package cprocess fits Go into a process of C's: one that may fork, and whose threads may have any
// floating-point mode. Importing it is enough.
package cprocess
