package launch

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/topology"
)

// A Placement says where one rank runs, and what.
type Placement struct {
	Login   hostfile.Login
	Program int
}

// counted gives the kind of object whose number decides a host's slots.
func (j *Job) counted() topology.Level {
	if j.Mapping.Per > 0 {
		return j.Unit
	} else if j.Binding.Width > 1 {
		return j.Binding.To
	}
	return topology.Thread
}

// count gives how many objects of a level this process may use.
func count(level topology.Level) (int, error) {
	switch level {
	case topology.Host:
		return 1, nil
	case topology.Thread:
		return runtime.NumCPU(), nil
	}
	machine, err := topology.This()
	if err != nil {
		return 0, err
	}
	groups, err := machine.Groups(level)
	return len(groups), err
}

// Plan places the ranks without contacting any host. It assumes that each other host has remote CPUs,
// or of whatever else the mapping counts. If remote is 0, it assumes that they are like this host.
func (j *Job) Plan(remote int) ([]Placement, error) {
	local, err := count(j.counted())
	if err != nil {
		return nil, err
	}
	return j.place(func(l hostfile.Login) int {
		if remote == 0 || j.counted() == topology.Host || j.isLocal(l) {
			return local
		}
		return remote
	})
}

// Outline is Plan with one CPU on each other host. It allows oversubscribing, since only the hosts
// themselves can say whether they have too few.
func (j *Job) Outline() ([]Placement, error) {
	lenient := *j
	lenient.Mapping.Strict = false
	return lenient.Plan(1)
}

// order gives the index of the host of each of size ranks, or with 0, of one rank a slot.
func (j *Job) order(hosts []hostfile.Host, size int, units func(hostfile.Login) int) ([]int, error) {
	return j.Mapping.Order(hosts, size, func(i int) int {
		if j.Mapping.Per > 0 {
			return max(1, units(hosts[i].Login))
		}
		return max(1, units(hosts[i].Login)/max(1, j.Binding.Width))
	})
}

// place gives each rank's placement. Programs with no hosts of their own share the job's slots.
func (j *Job) place(units func(hostfile.Login) int) ([]Placement, error) {
	sharedSize := 0
	for _, p := range j.Programs {
		if p.Hosts == nil {
			sharedSize += p.Size
		}
	}
	tooMany := fmt.Errorf("a job can have at most %d ranks", hostfile.MostPlacedRanks)
	if sharedSize > hostfile.MostPlacedRanks {
		return nil, tooMany
	}
	var placed []Placement
	var shared []int
	for number, p := range j.Programs {
		var indexes []int
		var err error
		hosts := p.Hosts
		if hosts != nil {
			indexes, err = j.order(hosts, p.Size, units)
		} else if hosts = j.Hosts; shared == nil {
			shared, err = j.order(hosts, sharedSize, units)
		}
		if err != nil {
			return nil, err
		}
		if p.Hosts == nil {
			size := cmp.Or(p.Size, len(shared))
			indexes, shared = shared[:size], shared[size:]
		}
		for _, i := range indexes {
			placed = append(placed, Placement{hosts[i].Login, number})
		}
		if len(placed) > hostfile.MostPlacedRanks {
			return nil, tooMany
		}
	}
	return placed, nil
}

// key is the same for the logins that lead to one supervisor.
func (j *Job) key(l hostfile.Login) hostfile.Login {
	if j.isLocal(l) {
		return hostfile.Login{}
	}
	l.Name = strings.ToLower(l.Name)
	return l
}
