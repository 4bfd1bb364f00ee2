package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
	"github.com/sennit-go/sennit/internal/testing/faultlab"
	"github.com/sennit-go/sennit/job"
	"github.com/sennit-go/sennit/stream"
)

// bufferBytes is small, so that floods use up the credit, and so that a leak cannot hide for long
// among the buffers that a node keeps for reuse.
const bufferBytes = 8 << 20

// A rank is a process of the job. Its exported methods are called by net/rpc.
type rank struct {
	*workers
	group   *job.Group
	peers   []*sennit.Peer
	callers []*caller
}

// A Place is a rank's position in the job.
type Place struct {
	Rank, Size int
	Root       string
}

func (r *rank) Join(p Place, addr *string) (err error) {
	r.group, err = job.Join(forever, sennit.Config{BufferBytes: bufferBytes}, job.WithRank(p.Rank, p.Size), job.WithRoot(p.Root), job.WithTimeout(24*time.Hour))
	if err != nil {
		return err
	}
	node := r.group.Node()
	for to := range p.Size {
		peer, err := r.group.Peer(forever, to)
		if err != nil {
			return err
		}
		r.peers, r.callers = append(r.peers, peer), append(r.callers, &caller{Client: call.NewClient(node, peer)})
	}
	go r.receiveVisitors()
	*addr = node.Addr()
	return errors.Join(serveStreams(node, r.workers, r.isMember), serveCalls(node))
}

func (r *rank) isMember(p *sennit.Peer) bool { return r.group.RankOf(p) >= 0 }

// WarmUp creates everything that a rank keeps for each other rank, so that none of it is later taken
// for growth: the goroutines of streams and calls, and the second path, which a large message opens.
// It returns the transport to each rank.
func (r *rank) WarmUp(_ faultlab.None, transports *[]string) error {
	for to, peer := range r.peers {
		s, err := stream.Open(forever, r.group.Node(), peer, echoName)
		if err != nil {
			return err
		}
		s.Abort()
		if _, err := r.callers[to].Call(forever, "reverse", make([]byte, 512<<10)); err != nil {
			return err
		}
		*transports = append(*transports, peer.Stats().Transport)
	}
	return nil
}

// Work starts a round. All ranks get the same seed.
func (r *rank) Work(seed uint64, _ *faultlab.None) error {
	r.stop.Store(false)
	node, self := r.group.Node(), r.group.Rank()
	for other, peer := range r.peers {
		r.start(fmt.Sprint("messages to rank ", other), func(step func()) error {
			return newFlow(node, peer, seed+uint64(self<<8|other), r.workers).send(r.more(step))
		})
		r.start(fmt.Sprint("messages from rank ", other), func(step func()) error {
			return newFlow(node, peer, seed+uint64(other<<8|self), r.workers).receive(step)
		})
	}
	r.start(collectives, func(step func()) error {
		return runCollectives(r.group, rand.New(rand.NewPCG(seed, 2)), r.workers, r.more(step))
	})
	r.repeat(streams, rand.NewPCG(seed+uint64(self), 3), func(rng *rand.Rand, to int) error { return useStream(node, r.peers[to], rng) })
	r.repeat(calls, rand.NewPCG(seed+uint64(self), 4), func(rng *rand.Rand, to int) error {
		return errors.Join(r.callers[to].once(rng), r.callers[to].count(rng))
	})
	return nil
}

// repeat does one kind of work with any rank, over and over.
func (r *rank) repeat(what string, source rand.Source, once func(rng *rand.Rand, to int) error) {
	r.start(what, func(step func()) error {
		for rng, more := rand.New(source), r.more(step); more(); r.add(what, 1) {
			to := rng.IntN(len(r.peers))
			if err := once(rng, to); err != nil {
				return fmt.Errorf("with rank %d: %w", to, err)
			}
		}
		return nil
	})
}

func (r *rank) Report(_ faultlab.None, report *Report) error {
	err := r.workers.Report(none, report)
	report.Counts[resumes] = int(r.group.Node().Stats().Resumes)
	return err
}

// Sample collects garbage first if the rank is at rest.
func (r *rank) Sample(atRest bool, s *Sample) (err error) {
	var node *sennit.Node
	if r.group != nil {
		node = r.group.Node()
	}
	*s, err = takeSample(node, atRest)
	return err
}

// Leave first checks that no message has come after the end of its flow.
func (r *rank) Leave(_ faultlab.None, _ *faultlab.None) error {
	for _, peer := range r.peers {
		if info, found, _ := r.group.Node().Space(flowSpace).TryPeek(sennit.Match{Peer: peer, Ignore: sennit.AnyTag}); found {
			return misplaced(info.Tag, info.Len, "after the last round")
		}
	}
	return r.group.Leave(forever)
}
