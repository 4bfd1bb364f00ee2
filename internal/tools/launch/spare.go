package launch

import (
	"slices"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
)

// hostsOf gives the hosts that a program's ranks may run on.
func (j *Job) hostsOf(program int) []hostfile.Host {
	if own := j.Programs[program].Hosts; own != nil {
		return own
	}
	return j.Hosts
}

// addSpares adds hosts that get no rank at first, for the replacements of those on a host that is lost.
func (l *launcher) addSpares() {
	most := len(l.numbered) + l.job.Respawn
	for program := range l.job.Programs {
		for _, listed := range l.job.hostsOf(program) {
			if listed.Slots != 0 && len(l.numbered) < most {
				l.addHost(listed.Login)
			}
		}
	}
}

func (l *launcher) takesRanks(h *host) bool {
	_, alive := l.hosts[h]
	return alive && h.leaving == nil
}

// roomiest gives the host with the most free slots that may take one more of a program's ranks, or nil.
func (l *launcher) roomiest(program int) (best *host) {
	mostFree := 0
	for _, listed := range l.job.hostsOf(program) {
		h := l.contacted[l.job.key(listed.Login)]
		if h == nil || !l.takesRanks(h) {
			continue
		}
		alone := []hostfile.Host{listed}
		if _, err := l.job.order(alone, len(h.running)+1, l.units); err != nil {
			continue
		}
		slots, _ := l.job.order(alone, 0, l.units) // it fails only for more slots than a job can have
		if free := len(slots) - len(h.running); best == nil || free > mostFree {
			best, mostFree = h, free
		}
	}
	return best
}

func (h *host) freeLocalRank() int {
	taken := make([]bool, len(h.running)+1)
	for _, spec := range h.running {
		if spec.Local < len(taken) {
			taken[spec.Local] = true
		}
	}
	return slices.Index(taken, false)
}
