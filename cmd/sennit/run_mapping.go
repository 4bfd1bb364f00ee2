package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/launch"
	"github.com/sennit-go/sennit/internal/tools/topology"
)

// A mapping is what --map-by, --bind-to and their older spellings have said.
type mapping struct {
	hostfile.Mapping
	unit, over, to topology.Level
	width          int
	unbound        bool // --bind-to none
	threads        bool // the width counts hardware threads, and not cores
}

// setPolicy reads "node", "package:pe=4" or "ppr:2:node:oversubscribe".
func (m *mapping) setPolicy(text string) (err error) {
	fields := strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
	if fields[0] == "ppr" {
		if len(fields) < 3 {
			return errors.New("ppr takes a count and an object, as in ppr:2:node")
		}
		if m.Per, err = parseCount("the count of ranks", fields[1]); err != nil {
			return err
		}
		fields = fields[2:]
		var known bool
		if m.unit, known = topology.ParseLevel(fields[0]); !known {
			return fmt.Errorf("%q is not supported: ppr counts by node, package, numa, a cache, core or hwthread", fields[0])
		}
	} else if fields[0] == string(topology.Host) {
		m.Cyclic = true
	}
	if level, known := topology.ParseLevel(fields[0]); known && level != topology.Host {
		m.over = level
	} else if !known && fields[0] != "slot" && fields[0] != "" {
		return fmt.Errorf("%q is not supported: the policies are slot, node, package, numa, a cache, core, hwthread and ppr", fields[0])
	}
	for _, modifier := range fields[1:] {
		switch width, isWidth := strings.CutPrefix(modifier, "pe="); {
		case isWidth:
			if m.width, err = parseCount("pe", width); err != nil {
				return err
			}
		case modifier == "oversubscribe" || modifier == "nooversubscribe":
			m.Strict = modifier == "nooversubscribe"
		case modifier == "hwtcpus" || modifier == "corecpus":
			m.threads = modifier == "hwtcpus"
		default:
			return fmt.Errorf("%q is not supported: the modifiers are pe=N, oversubscribe, nooversubscribe, hwtcpus and corecpus", modifier)
		}
	}
	return nil
}

// setBinding reads "core", "core:overload-allowed" or MPICH's "core:4".
func (m *mapping) setBinding(text string) (err error) {
	fields := strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
	level, known := topology.ParseLevel(fields[0])
	m.to, m.unbound = level, fields[0] == "none" || level == topology.Host
	if !known && !m.unbound {
		return fmt.Errorf("%q is not supported: ranks are bound to none, core, hwthread, package, numa, l1cache, l2cache or l3cache", fields[0])
	}
	for _, modifier := range fields[1:] {
		if modifier != "overload-allowed" && modifier != "if-supported" {
			if m.width, err = parseCount("the count", modifier); err != nil {
				return fmt.Errorf("%q is not supported: the modifiers are a count, overload-allowed and if-supported", modifier)
			}
		}
	}
	return nil
}

func (m *mapping) apply(j *launch.Job) error {
	j.Mapping, j.Unit = m.Mapping, m.unit
	switch {
	case m.unbound && m.width > 0:
		return errors.New("--bind-to none cannot go with a number of cores for each rank")
	case m.unbound:
		return nil
	case m.to != "":
	case m.width > 0 && m.threads:
		m.to = topology.Thread
	case m.width > 0:
		m.to = topology.Core
	default:
		m.to = m.over
	}
	j.Binding = topology.Binding{To: m.to, Width: m.width, Over: m.over}
	if m.unit == m.over {
		j.Binding.Per = m.Per
	}
	return nil
}
