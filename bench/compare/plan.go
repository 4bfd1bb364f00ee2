package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const mostRanks = 64

// A heat is the rows that one start of the contenders measures.
type heat struct {
	setting
	rows []row
}

// standard is what is measured when no rows are asked for.
var standard = []struct {
	setting
	rows string
}{
	{setting{Transport: "shm", Ranks: 2, Hosts: 1}, `latency:8 latency:1K latency:16K stream:8 stream:1K stream:64K stream:1M stream:64M
		halo:8 halo:64K barrier allreduce:8 allreduce:64K allreduce:4M alltoall:64K allgather:64K broadcast:1M`},
	{setting{Transport: "shm", Ranks: 8, Hosts: 1}, `halo:64K barrier allreduce:8 allreduce:64K allreduce:4M alltoall:8 alltoall:64K
		allgather:64K broadcast:1M`},
	{setting{Transport: "tcp", Ranks: 2, Hosts: 1}, "latency:8 stream:8 stream:64K stream:1M stream:64M halo:64K allreduce:8 allreduce:4M"},
	{setting{Transport: "shm", Ranks: 8, Hosts: 2}, "allreduce:4M"},
	{setting{Transport: "shm", Ranks: 2, Hosts: 1}, oneSidedRows},
	{setting{Transport: "tcp", Ranks: 2, Hosts: 1}, oneSidedRows},
}

const oneSidedRows = "put:8 put:1M get:8 get:1M fetchadd"

var sweepSizes = []string{"1", "8", "64", "512", "4K", "32K", "256K", "2M", "16M", "64M"}

// or gives the values of a flag without repeats, or else its default.
func or[T comparable](given []T, otherwise ...T) (values []T) {
	if len(given) == 0 {
		return otherwise
	}
	for _, v := range given {
		if !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

func (o *options) check() error {
	switch {
	case o.rounds < leastRounds || o.rounds > mostRounds:
		return fmt.Errorf("--rounds is %d, but accepts %d, the fewest that give a 95%% interval, to %d", o.rounds, leastRounds, mostRounds)
	case slices.ContainsFunc(o.transports, func(t string) bool { return t != "shm" && t != "tcp" }):
		return fmt.Errorf("--transport is %q, but accepts shm, tcp, or both with a comma between", strings.Join(o.transports, ","))
	case slices.ContainsFunc(o.ranks, func(n int) bool { return n < 2 || n > mostRanks }):
		return fmt.Errorf("--ranks is %v, but accepts 2 to %d", o.ranks, mostRanks)
	case slices.ContainsFunc(o.hosts, func(n int) bool { return n != 1 && n != 2 }):
		return fmt.Errorf("--hosts is %v, but accepts 1 and 2", o.hosts)
	case o.sweep && len(o.rows) > 0:
		return errors.New("name rows, or sweep with --sweep, --works and --sizes, but not both")
	}
	return nil
}

// plan gives what the options ask for, and tells log what it leaves out.
func (o *options) plan(log io.Writer) (heats []heat, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	add := func(s setting, names []string) {
		s.MPI = o.mpi
		if h, problem := newHeat(s, names, log); problem != nil {
			err = problem
		} else {
			heats = append(heats, h.bySides()...)
		}
	}
	names, counts := o.rows, or(o.ranks, 2)
	if o.sweep {
		counts = or(o.ranks, 2, 3, 5, 8)
		for _, work := range or(o.works, works...) {
			for _, size := range or(o.sizes, sweepSizes...) {
				if work == "barrier" || work == "fetchadd" {
					names = append(names, work)
				} else {
					names = append(names, work+":"+size)
				}
			}
		}
	}
	if len(names) == 0 {
		for _, s := range standard {
			if slices.Contains(or(o.transports, s.Transport), s.Transport) && slices.Contains(or(o.ranks, s.Ranks), s.Ranks) &&
				slices.Contains(or(o.hosts, s.Hosts), s.Hosts) {
				add(s.setting, strings.Fields(s.rows))
			}
		}
	} else {
		for _, hosts := range or(o.hosts, 1) {
			for _, transport := range or(o.transports, "shm") {
				for _, ranks := range counts {
					add(setting{Transport: transport, Ranks: ranks, Hosts: hosts}, names)
				}
			}
		}
	}
	if err == nil && heats == nil {
		err = errors.New("no row fits these --transport, --ranks and --hosts: name others, as in allreduce:64KiB")
	}
	return heats, err
}

// bySides divides the rows into a heat of two-sided works and one of one-sided works, and drops an empty one.
func (h heat) bySides() (heats []heat) {
	for _, oneSided := range []bool{false, true} {
		part := heat{h.setting, slices.DeleteFunc(slices.Clone(h.rows), func(r row) bool { return r.oneSided() != oneSided })}
		if part.OneSided = oneSided; len(part.rows) > 0 {
			heats = append(heats, part)
		}
	}
	return heats
}

func newHeat(s setting, names []string, log io.Writer) (heat, error) {
	h, leftOut := heat{setting: s}, map[string][]string{}
	var reasons []string
	for _, name := range names {
		r, err := parseRow(name)
		if err != nil {
			return heat{}, err
		} else if why, atEverySize := r.unfit(s); why == "" {
			h.rows = append(h.rows, r)
		} else if reasons = append(reasons, why); atEverySize {
			leftOut[why] = append(leftOut[why], r.Work)
		} else {
			leftOut[why] = append(leftOut[why], r.String())
		}
	}
	for _, why := range or(reasons) {
		fmt.Fprintf(log, "Left out for %v, as %s: %s.\n", s, why, strings.Join(or(leftOut[why]), ", "))
	}
	h.rows = or(h.rows)
	return h, nil
}
