package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

const fullSize, kills = 4, 50

func forEachTransport(t *testing.T, test func(*testing.T, jobtest.Job)) {
	for _, transports := range []string{"shm,tcp", "tcp"} {
		t.Run(transports, func(t *testing.T) { test(t, jobtest.Job{Ranks: fullSize, Respawn: kills, Transports: transports}) })
	}
}

// killAtRandom kills at any moment of a round, and half the time while the job is still healing.
func (k *keeper) killAtRandom(times, spared int) {
	for range times {
		if rand.N(2) == 0 {
			k.awaitSize(fullSize)
		}
		time.Sleep(rand.N(time.Millisecond << rand.N(6)))
		k.kill(func(n note) bool { return n.PID != spared })
	}
	k.awaitSize(fullSize)
}

// wantTheUndisturbedResult stops the job, and compares each of its rounds with those of a job that is left alone.
func (k *keeper) wantTheUndisturbedResult(size, deaths int) {
	k.Helper()
	// The launcher names each rank that fails, so a survivor's failure would add a line.
	if o := k.stop(0); o.Status != 0 || strings.Count(o.Stderr, "\n") != deaths || strings.Count(o.Stderr, "SIGKILL") != deaths {
		k.Fatalf("the status is %d, after:\n%s", o.Status, o.Stderr)
	}
	calm := keep(k.TB, jobtest.Job{Ranks: k.job.Ranks})
	if o := calm.stop(k.lastRound); o.Status != 0 || o.Stderr != "" {
		k.Fatalf("with no death: %+v", o)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	calm.mu.Lock()
	defer calm.mu.Unlock()
	if k.newest.Round != k.lastRound || len(k.newest.Members) != size {
		k.Errorf("it has ended after round %d of %d, with ranks %v", k.newest.Round, k.lastRound, k.newest.Members)
	}
	for round := 1; round <= k.lastRound; round++ {
		if got, want := k.weights[round], calm.weights[round]; got != want || got == k.weights[round-1] {
			k.Fatalf("the weights after round %d are %x, and %x with no death", round, got, want)
		}
	}
}

func TestItHealsFromRandomKills(t *testing.T) {
	forEachTransport(t, func(t *testing.T, j jobtest.Job) {
		k := keep(t, j)
		k.kill(func(n note) bool { return n.Rank == 0 })
		k.killAtRandom(kills-1, 0)
		k.wantTheUndisturbedResult(fullSize, kills)
	})
}

func TestASurvivorDoesNotGrow(t *testing.T) {
	// A node keeps a tombstone for each of the last 4,096 peers that have gone, and the names of the spaces that it has closed.
	const bytesPerKill = 3 << 10
	forEachTransport(t, func(t *testing.T, j jobtest.Job) {
		k := keep(t, j)
		survivor := k.first(0)
		k.killAtRandom(10, survivor)
		before := k.usage(survivor, 10)
		k.killAtRandom(kills-10, survivor)
		// What served the last to die takes a moment to go.
		for giveUp := time.Now().Add(20 * time.Second); ; {
			after := k.usage(survivor, 10)
			if after.Goroutines <= before.Goroutines+2 && after.Descriptors <= before.Descriptors+2 && after.HeapBytes <= before.HeapBytes+(kills-10)*bytesPerKill {
				t.Logf("after 10 kills it had %+v, and after %d it has %+v", before, kills, after)
				break
			} else if time.Now().After(giveUp) {
				t.Fatalf("after 10 kills it had %+v, and after %d it keeps %+v", before, kills, after)
			}
		}
		k.wantTheUndisturbedResult(fullSize, kills)
	})
}

func TestItTakesInThoseThatWait(t *testing.T) {
	k := keep(t, jobtest.Job{Ranks: 2})
	late := k.job
	k.await(func() bool {
		late.Env = append(slices.Clip(late.Env), "SENNIT_DOOR="+k.newest.Door)
		return true
	})
	outcomes := []<-chan jobtest.Outcome{late.Start(t), late.Start(t)}
	k.awaitSize(4)
	k.wantTheUndisturbedResult(4, 0)
	for _, outcome := range outcomes {
		if o := <-outcome; o.Status != 0 || o.Stderr != "" {
			t.Errorf("a newcomer gave %+v", o)
		}
	}
}
