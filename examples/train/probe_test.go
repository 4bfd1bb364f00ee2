package main

import (
	"context"
	"encoding/gob"
	"flag"
	"log"
	"math"
	"net"
	"os"
	"runtime"

	"github.com/sennit-go/sennit/job"
)

// This file is the side of a rank that a [keeper] watches.

const keeperVariable = "TEST_KEEPER"

// A note is what a rank tells its keeper: when it starts, and then after each round.
type note struct {
	PID, Round, Rank int
	Members          []int // world ranks
	Weights          [features]uint64
	Door             string
	Usage            *usage // if the last order asked for it
}

// An order answers a note.
type order struct{ Measure, Stop bool }

type usage struct{ Goroutines, Descriptors, HeapBytes int }

func measure() *usage {
	runtime.GC()
	runtime.GC() // which empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/dev/fd")
	must(err)
	return &usage{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc)}
}

// keptRank is main for a rank that trains until its keeper says to stop.
func keptRank() {
	flag.Parse()
	*rounds = math.MaxInt
	conn, err := net.Dial("tcp", os.Getenv(keeperVariable))
	must(err)
	out, in := gob.NewEncoder(conn), gob.NewDecoder(conn)
	tell := func(n note) (o order) {
		n.PID = os.Getpid()
		must(out.Encode(n))
		must(in.Decode(&o))
		return o
	}
	last := tell(note{})
	must(run(context.Background(), func(g *job.Group, m model) {
		n := note{Round: m.round, Rank: g.Rank(), Door: g.Door()}
		for rank := range g.Size() {
			n.Members = append(n.Members, g.WorldRank(rank))
		}
		for j, weight := range m.weights {
			n.Weights[j] = math.Float64bits(weight)
		}
		if last.Measure {
			n.Usage = measure()
		}
		if last = tell(n); last.Stop {
			*rounds = m.round
		}
	}))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
