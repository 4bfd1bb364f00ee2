package launch

import (
	"encoding/gob"
	"os"
	"sync"
)

// DefaultFanOut is how many hosts one process logs in to, unless the user says.
const DefaultFanOut = 32

// split divides hosts into at most fanOut runs whose lengths differ by at most one. The first host of each
// logs in to the rest. With a fanOut of 0, each run has one host.
func split[Host any](hosts []Host, fanOut int) (runs [][]Host) {
	count := len(hosts)
	if fanOut > 0 {
		count = min(count, fanOut)
	}
	for i := range count {
		runs = append(runs, hosts[i*len(hosts)/count:(i+1)*len(hosts)/count])
	}
	return runs
}

// serveBranch starts a supervisor on this host and logs in to the hosts below. It then passes orders down and
// reports up, until all of those have ended. It decides nothing, and it is not the supervisor itself, which
// stops and kills all of its descendants, and ends with its ranks.
func serveBranch(b *branch, orders <-chan order) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_ = os.Chdir(b.Route.Dir) // without it, an ssh command that names files there fails, and the launcher logs in

	var writing sync.Mutex
	encoder := gob.NewEncoder(os.Stdout)
	left, finished := len(b.Hosts), make(chan struct{})
	pass := func(m report) {
		writing.Lock()
		defer writing.Unlock()
		_ = encoder.Encode(m) // if the launcher has gone, the end of its orders says so
		if m.Gone != nil {
			if left--; left == 0 {
				_ = encoder.Encode(report{Done: true})
				close(finished)
			}
		}
	}

	d := dialer{route: b.Route, self: self, inner: true, deliver: pass}
	own, err := d.dialLocal(b.Hosts[0], nil)
	if err != nil {
		return err
	}
	all, towards := links{own}, map[int]*link{b.Hosts[0].Number: own}
	for _, run := range split(b.Hosts[1:], b.Route.FanOut) {
		k, err := d.dial(run)
		if err == nil {
			all = append(all, k)
		}
		for _, c := range run {
			if towards[c.Number] = k; err != nil {
				go pass(report{From: c.Number, Gone: &gone{Unreached: true}})
			}
		}
	}
	for {
		select {
		case <-finished:
			return nil
		case o, ok := <-orders:
			if !ok {
				orders = nil
				for _, k := range all {
					k.abandonLogin()
					k.orders.Go(func() { _ = k.input.Close() }) // it may be closed already
				}
			} else if o.To == everyHost {
				all.broadcast(o)
			} else if k := towards[o.To]; k != nil {
				k.send(o)
			}
		}
	}
}
