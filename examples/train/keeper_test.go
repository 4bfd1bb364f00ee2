package main

import (
	"crypto/rand"
	"encoding/gob"
	"math"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

// A keeper runs a job whose ranks tell it of each round. It kills and measures them, and says when to stop.
type keeper struct {
	testing.TB
	job     jobtest.Job
	outcome <-chan jobtest.Outcome
	changed chan struct{}

	mu        sync.Mutex
	living    map[int]note             // the latest of each process that has not been killed
	killed    map[int]bool             // by process
	weights   map[int][features]uint64 // after each round
	newest    note                     // of the highest round
	measured  int                      // the process that is to report its usage
	lastRound int
}

func keep(t testing.TB, j jobtest.Job) *keeper {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close() // it is open
		serving.Wait()
	})
	j.Env = []string{keeperVariable + "=" + listener.Addr().String(), "SENNIT_SECRET=" + rand.Text() + rand.Text(), "SENNIT_INTERFACES=127.0.0.1"}
	j.Args = []string{"-wait=1h"}
	k := &keeper{
		TB: t, job: j, outcome: j.Start(t), changed: make(chan struct{}, 1),
		living: map[int]note{}, killed: map[int]bool{}, weights: map[int][features]uint64{}, lastRound: math.MaxInt,
	}
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { k.serve(conn) })
		}
	})
	k.awaitSize(j.Ranks)
	return k
}

func (k *keeper) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }() // the rank has gone
	for in, out := gob.NewDecoder(conn), gob.NewEncoder(conn); ; {
		var n note
		if in.Decode(&n) != nil || out.Encode(k.answer(n)) != nil {
			return
		}
	}
}

func (k *keeper) answer(n note) order {
	k.mu.Lock()
	defer k.mu.Unlock()
	if before, ok := k.weights[n.Round]; ok && before != n.Weights {
		k.Errorf("ranks have different weights after round %d", n.Round)
	}
	k.weights[n.Round] = n.Weights
	if before := k.living[n.PID].Round; before > 0 && n.Round != before+1 {
		k.Errorf("a rank has gone from round %d to round %d", before, n.Round)
	}
	if !k.killed[n.PID] {
		k.living[n.PID] = n
	}
	if n.Round > k.newest.Round {
		k.newest = n
	}
	select {
	case k.changed <- struct{}{}:
	default:
	}
	return order{Measure: n.PID == k.measured, Stop: n.Round >= k.lastRound}
}

// await calls done, with the lock, until it gives true.
func (k *keeper) await(done func() bool) {
	k.Helper()
	for !k.holds(done) {
		select {
		case <-k.changed:
		case o := <-k.outcome:
			k.Fatalf("the job has ended early, with status %d:\n%s", o.Status, o.Stderr)
		}
	}
}

func (k *keeper) holds(condition func() bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return condition()
}

// awaitSize waits until that many ranks, all alive, have finished a round together.
func (k *keeper) awaitSize(size int) {
	k.Helper()
	k.await(func() bool {
		members := 0
		for _, n := range k.living {
			if n.Round > 0 && slices.Equal(n.Members, k.newest.Members) {
				members++
			}
		}
		return members == size && len(k.newest.Members) == size
	})
}

// kill kills any process that is eligible, whether or not it has joined. It leaves one that has the model.
func (k *keeper) kill(eligible func(note) bool) (victim note) {
	k.Helper()
	k.await(func() bool {
		trained := 0
		for _, n := range k.living {
			trained += min(n.Round, 1)
		}
		for _, victim = range k.living { // in a random order
			if eligible(victim) && (victim.Round == 0 || trained > 1) {
				delete(k.living, victim.PID)
				k.killed[victim.PID] = true
				if err := syscall.Kill(victim.PID, syscall.SIGKILL); err != nil {
					k.Errorf("a rank has gone by itself: %v", err)
				}
				return true
			}
		}
		return false
	})
	return victim
}

// usage gives the least of each figure over some rounds, which leaves out what a process holds only briefly.
func (k *keeper) usage(pid, rounds int) usage {
	k.Helper()
	least, seen := usage{math.MaxInt, math.MaxInt, math.MaxInt}, 0
	k.await(func() bool {
		k.measured = pid
		if n := k.living[pid]; n.Usage != nil && n.Round > seen {
			least = usage{min(least.Goroutines, n.Usage.Goroutines), min(least.Descriptors, n.Usage.Descriptors), min(least.HeapBytes, n.Usage.HeapBytes)}
			seen, rounds = n.Round, rounds-1
		}
		if rounds == 0 {
			k.measured = 0
		}
		return rounds == 0
	})
	return least
}

// stop ends the job after a round that no rank has reported yet, and no earlier than the given one.
func (k *keeper) stop(round int) jobtest.Outcome {
	k.await(func() bool {
		k.lastRound = max(round, k.newest.Round+1)
		return true
	})
	return <-k.outcome
}

// first gives the process that had a rank when the job started.
func (k *keeper) first(rank int) (pid int) {
	k.await(func() bool {
		for _, n := range k.living {
			if n.Round > 0 && n.Members[n.Rank] == rank {
				pid = n.PID
			}
		}
		return pid != 0
	})
	return pid
}
