package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/sennit-go/sennit"
)

// A Sample is what a process holds.
type Sample struct {
	HeapBytes, ResidentBytes          int
	Goroutines, Descriptors, Segments int
	Pending                           int // operations
	Departed                          int // peers, ever
	MissingPaths                      int // to its TCP peers
}

func takeSample(node *sennit.Node, collect bool) (s Sample, err error) {
	if collect {
		runtime.GC() // and again, as a sync.Pool keeps things for one collection
		debug.FreeOSMemory()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, listErr := os.ReadDir("/proc/self/fd")
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	pages, pagesErr := os.ReadFile("/proc/self/statm")
	var size, resident int
	_, scanErr := fmt.Sscan(string(pages), &size, &resident)
	s = Sample{
		HeapBytes: int(memory.HeapAlloc), ResidentBytes: resident * os.Getpagesize(),
		Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors), Segments: bytes.Count(maps, []byte("memfd:sennit")),
	}
	if node != nil {
		stats := node.Stats()
		s.Pending, s.Departed = stats.Pending, stats.Peers[sennit.Lost]+stats.Peers[sennit.Closed]
		for _, peer := range node.Peers() {
			if stats := peer.Stats(); stats.Transport == "tcp" {
				s.MissingPaths += max(0, paths-len(stats.Links))
			}
		}
	}
	return s, errors.Join(listErr, mapsErr, pagesErr, scanErr)
}

const (
	// Each path's probe may still be on its way when the first sample is taken.
	spareCount = 3 * paths
	// The node keeps buffers, requests and resend logs for reuse, and these take a while to reach their peak.
	spareHeapBytes = 4 << 20
	// It also remembers this many of the peers that have gone.
	mostDeparted  = 4096
	departedBytes = 4 << 10
)

// beyond returns an error if a sample at rest has grown too far above the first one.
func (s Sample) beyond(first Sample) error {
	heap := spareHeapBytes + departedBytes*(min(s.Departed, mostDeparted)-min(first.Departed, mostDeparted))
	return errors.Join(
		grown("bytes of heap", s.HeapBytes, first.HeapBytes, heap),
		grown("resident bytes", s.ResidentBytes, first.ResidentBytes, first.ResidentBytes+2*heap),
		s.holdsMore(first, spareCount))
}

// holdsMore is beyond for all but memory.
func (s Sample) holdsMore(first Sample, spare int) error {
	return errors.Join(
		grown("goroutines", s.Goroutines, first.Goroutines, spare),
		grown("descriptors", s.Descriptors, first.Descriptors, spare),
		grown("shared segments", s.Segments, first.Segments, 0),
		grown("pending operations", s.Pending, first.Pending, spare))
}

func grown(what string, now, before, spare int) error {
	if now > before+spare {
		return fmt.Errorf("%d %s, up from %d by more than %d", now, what, before, spare)
	}
	return nil
}

func (s Sample) atLeast(o Sample) Sample {
	s.HeapBytes, s.ResidentBytes = max(s.HeapBytes, o.HeapBytes), max(s.ResidentBytes, o.ResidentBytes)
	s.Goroutines, s.Descriptors = max(s.Goroutines, o.Goroutines), max(s.Descriptors, o.Descriptors)
	return s
}

const heading = "round  rank    heap MiB  resident MiB  goroutines  descriptors  segments  pending  departed"

// row gives the sample at rest, with the round's highest in brackets.
func (s Sample) row(peak Sample) string {
	const mib = 1 << 20
	return fmt.Sprintf("%5.2f (%3d)   %5.1f (%3d)   %3d (%3d)    %3d (%3d)  %8d  %7d  %8d",
		float64(s.HeapBytes)/mib, peak.HeapBytes/mib, float64(s.ResidentBytes)/mib, peak.ResidentBytes/mib,
		s.Goroutines, peak.Goroutines, s.Descriptors, peak.Descriptors, s.Segments, s.Pending, s.Departed)
}
