//go:build cgo

package python

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/job/coll"
	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/job"
)

// A use says what a collective does with one of its two arrays.
type use uint8

const (
	unused  use = iota
	whole       // it is this rank's data, or its own block
	equal       // it has an equal block for each rank
	counted     // it has the block that the counts give for each rank, and may be longer
)

// A collective that works in place has only recv. Python passes that as send on a rank that does not write to it.
type collective struct {
	name            string
	kind            coll.Kind
	send, recv      use // only the root's is divided, if there is one
	rooted, reduces bool
}

var collectives = []collective{
	{"barrier", coll.Barrier, unused, unused, false, false},
	{"broadcast", coll.Broadcast, unused, whole, true, false},
	{"reduce", coll.Reduce, unused, whole, true, true},
	{"allreduce", coll.AllReduce, unused, whole, false, true},
	{"scan", coll.Scan, unused, whole, false, true},
	{"exscan", coll.ExScan, unused, whole, false, true},
	{"gather", coll.Gather, whole, equal, true, false},
	{"gatherv", coll.GatherV, whole, counted, true, false},
	{"scatter", coll.Scatter, equal, whole, true, false},
	{"scatterv", coll.ScatterV, counted, whole, true, false},
	{"allgather", coll.AllGather, whole, equal, false, false},
	{"allgatherv", coll.AllGatherV, whole, counted, false, false},
	{"alltoall", coll.AllToAll, equal, equal, false, false},
	{"alltoallv", coll.AllToAllV, counted, counted, false, false},
	{"reduce_scatter", coll.ReduceScatter, equal, whole, false, true},
	{"reduce_scatterv", coll.ReduceScatter, counted, whole, false, true},
}

func collectiveRows() (rows []row) {
	const arguments = "op:i root:i send:x recv:y send_counts:x recv_counts:x"
	for _, k := range collectives {
		rows = append(rows,
			row{k.name, blocking, "group:h timeout:t " + arguments, on(func(g *group, c *command) reply {
				var p prepared
				if err := p.prepare(k, g, c); err != nil {
					return failed(err)
				}
				return failed(p.element.run(c.here(), g.team, p.args, p.send, p.recv))
			})},
			row{"start_" + k.name, holding, "group:h " + arguments, on(func(g *group, c *command) reply {
				var p prepared
				if err := p.prepare(k, g, c); err != nil {
					return failed(err)
				}
				return c.started(&request{collective: (*job.Collective)(p.element.start(g.team, p.args, p.send, p.recv))}, nil)
			})},
		)
	}
	return rows
}

// prepared is a collective whose arguments have been checked.
type prepared struct {
	args       coll.Args
	element    *element
	send, recv []byte
}

func (p *prepared) prepare(k collective, g *group, c *command) error {
	p.args.Kind, p.args.Root, p.send, p.recv = k.kind, c.int(1), c.buffers[0], c.buffers[1]
	if err := g.check("root", p.args.Root); err != nil {
		return err
	}
	if k.rooted && g.Rank() != p.args.Root {
		k.send, k.recv = k.send.offRoot(), k.recv.offRoot()
	}
	sent, received := itemTypeOf(c.format(0)), itemTypeOf(c.format(1))
	none := itemTypeOf("", 1)
	if k.send == unused && received == none {
		p.send, p.recv, received = nil, p.send, sent
	}
	items := received
	switch {
	case k.send != unused && sent == none || k.recv != unused && received == none:
		return mistyped{errors.New("expected a buffer, such as bytes or an array, and got None")}
	case k.recv == unused:
		items = sent
	case k.send != unused && sent != received:
		return mistyped{fmt.Errorf("send and recv differ in type: %v and %v", sent, received)}
	}
	if p.element = items.moved(); k.reduces {
		element, op, err := items.reduced(c.int(0))
		if err != nil {
			return err
		}
		p.element, p.args.Op = element, coll.OpOf(op)
	}
	if (addressOf(p.send)|addressOf(p.recv))%uintptr(p.element.bytes) != 0 {
		return invalid{fmt.Errorf("an array is not aligned to its elements of %d bytes", p.element.bytes)}
	}
	if k.send <= whole && k.recv <= whole {
		p.args.Count = (len(p.send) + len(p.recv)) / p.element.bytes
		return nil
	}
	return p.divide(k, g, c, items.bytes)
}

func (u use) offRoot() use {
	if u > whole {
		return unused
	}
	return u
}

// divide checks the blocks of a collective that has some on this rank.
func (p *prepared) divide(k collective, g *group, c *command, itemBytes int) (err error) {
	sent, received, each := len(p.send)/itemBytes, len(p.recv)/itemBytes, itemBytes/p.element.bytes
	if k.send > whole && !k.rooted && reduce.Overlap(p.send, p.recv) {
		return invalid{errors.New("send and recv overlap")}
	}
	if k.send == counted {
		if p.args.SendCounts, err = counts(g, c.buffers[2], "send", sent, each); err != nil {
			return err
		}
	}
	if k.recv == counted {
		if p.args.RecvCounts, err = counts(g, c.buffers[3], "recv", received, each); err != nil {
			return err
		}
	}
	own, name, blocks := received, "recv", p.args.SendCounts
	if k.send == whole {
		own, name, blocks = sent, "send", p.args.RecvCounts
	}
	switch {
	case k.send == counted && k.recv == counted:
		return nil
	case blocks != nil && blocks[g.Rank()] != own*each:
		return invalid{fmt.Errorf("%s has %d elements, and this rank's count is %d", name, own, blocks[g.Rank()]/each)}
	case k.send == equal && k.recv == equal:
		own = sent / g.Size()
	}
	if k.send == equal && sent != own*g.Size() || k.recv == equal && received != own*g.Size() {
		return invalid{fmt.Errorf("send has %d elements and recv %d, which are not equal blocks for %d ranks", sent, received, g.Size())}
	}
	p.args.Count = own * each
	return nil
}

// counts checks the counts of an array of so many items, and gives them in elements.
func counts(g *group, given []byte, name string, items, each int) ([]int, error) {
	var scaled []int
	left := items
	for _, count := range elements[int64](given) {
		if count < 0 {
			return nil, invalid{fmt.Errorf("a count of %s is %d", name, count)}
		} else if count > int64(left) {
			return nil, invalid{fmt.Errorf("the counts of %s add up to more than its %d elements", name, items)}
		}
		left, scaled = left-int(count), append(scaled, int(count)*each)
	}
	if len(scaled) != g.Size() {
		return nil, invalid{fmt.Errorf("%s has %d counts, and there are %d ranks", name, len(scaled), g.Size())}
	}
	return scaled, nil
}
