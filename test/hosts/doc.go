// Package hosts tests, between network namespaces, what only a real kernel's TCP shows: what is on
// the wire, and what an exit leaves behind. It needs root: run make test-system.
package hosts
