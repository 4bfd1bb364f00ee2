package bootstrap

import (
	"maps"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
)

// Simulated is a process of a simulation, so that one test can join as any number of them.
type Simulated struct {
	// NewNode makes each of its nodes.
	NewNode func(sennit.Config) (*sennit.Node, error)
	// Process is its identity. Those with the same Host are taken to share a host.
	Process process.Identity
	// Variables are its environment, and may be nil. Join does not change them.
	Variables map[string]string
	// MostDirect, unless it is 0, replaces the size of the largest job that has no relays.
	MostDirect int
}

func (s *Simulated) environment() environment {
	variables := map[string]string{}
	maps.Copy(variables, s.Variables)
	e := environmentOf(variables)
	e.set = func(name, value string) { variables[name] = value }
	e.hostname = func() (string, error) { return s.Process.Host, nil }
	e.pid, e.newNode = s.Process.PID, s.NewNode
	e.mostDirect = s.MostDirect
	e.self = func() process.Identity { return s.Process }
	e.ancestors = func(func(ancestor) bool) {}
	e.inheritedSocket = func(int) bool { return false }
	return e
}
