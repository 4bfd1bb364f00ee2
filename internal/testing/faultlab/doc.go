// Package faultlab holds the fault scenarios, which test/faults asserts and bench/faults times.
//
// A scenario makes hosts with netlab, and starts nodes on them. Each node is a process: this
// program again, turned into an agent that the scenario calls over a socket pair. Agents use only
// the public API, and check every message that they receive.
package faultlab
