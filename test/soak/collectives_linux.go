package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sennit-go/sennit/job"
)

// runCollectives runs them until one rank wants no more. All ranks have the same rng.
func runCollectives(g *job.Group, rng *rand.Rand, t *workers, more func() bool) error {
	for {
		all := []int32{0}
		if more() {
			all[0] = 1
		}
		if err := job.AllReduce(forever, g, job.Min, all); err != nil || all[0] == 0 {
			return err
		}
		c := draw(rng, mostBytes/4)
		run := []func(*job.Group, content) error{sum, broadcast, allToAll, allGather, agree}[rng.IntN(5)]
		if rng.IntN(40) == 0 {
			run = revokeAndShrink
		}
		if err := run(g, c); err != nil {
			return err
		}
		t.add(collectives, 1)
		pace(c.size * g.Size())
	}
}

// between is the block that one rank has for another.
func between(c content, from, to int) content { return content{c.key + uint64(from<<8|to), c.size} }

func sum(g *job.Group, c content) error {
	data, n := make([]uint64, c.size/8), uint64(g.Size())
	for i := range data {
		data[i] = (c.key + uint64(i)) * uint64(g.Rank()+1)
	}
	if err := job.AllReduce(forever, g, job.Sum, data); err != nil {
		return err
	}
	for i, got := range data {
		if got != (c.key+uint64(i))*(n*(n+1)/2) {
			return fmt.Errorf("element %d of a sum of %d is wrong", i, len(data))
		}
	}
	return nil
}

func broadcast(g *job.Group, c content) error {
	root, data := int(c.key%uint64(g.Size())), make([]byte, c.size)
	if g.Rank() == root {
		data = c.bytes()
	}
	if err := job.Broadcast(forever, g, root, data); err != nil {
		return err
	}
	return c.check(data)
}

func allToAll(g *job.Group, c content) error {
	var send []byte
	for to := range g.Size() {
		send = append(send, between(c, g.Rank(), to).bytes()...)
	}
	recv := make([]byte, len(send))
	if err := job.AllToAll(forever, g, send, recv); err != nil {
		return err
	}
	return checkBlocks(g, c, recv, g.Rank())
}

func allGather(g *job.Group, c content) error {
	recv := make([]byte, c.size*g.Size())
	if err := job.AllGather(forever, g, between(c, g.Rank(), 0).bytes(), recv); err != nil {
		return err
	}
	return checkBlocks(g, c, recv, 0)
}

func checkBlocks(g *job.Group, c content, blocks []byte, to int) error {
	for from := range g.Size() {
		if err := between(c, from, to).check(blocks[from*c.size:][:c.size]); err != nil {
			return fmt.Errorf("the block from rank %d: %w", from, err)
		}
	}
	return nil
}

func agree(g *job.Group, c content) error {
	objector := int(c.key % uint64(2*g.Size())) // half of the time, nobody
	agreed, err := g.Agree(forever, g.Rank() != objector)
	if err == nil && agreed != (objector >= g.Size()) {
		return fmt.Errorf("the agreement is %v, with %d as the objector", agreed, objector)
	}
	return err
}

// revokeAndShrink has one rank revoke a copy of the group while the others are in a collective.
// Nobody has died, so Shrink must keep them all.
func revokeAndShrink(g *job.Group, c content) error {
	dup, err := g.Dup(forever)
	if err != nil {
		return err
	}
	if g.Rank() == int(c.key%uint64(g.Size())) {
		dup.Revoke()
	}
	if err := job.AllReduce(forever, dup, job.Sum, make([]byte, c.size+1)); !errors.Is(err, job.ErrRevoked) {
		return fmt.Errorf("a collective in a revoked group gave %v", err)
	}
	shrunk, err := dup.Shrink(forever)
	if err != nil {
		return err
	}
	if got := []int{shrunk.Rank(), shrunk.Size()}; !slices.Equal(got, []int{g.Rank(), g.Size()}) {
		return fmt.Errorf("shrinking with no death made this rank %d of %d", got[0], got[1])
	}
	return errors.Join(sum(shrunk, c), shrunk.Leave(forever), dup.Leave(forever))
}
