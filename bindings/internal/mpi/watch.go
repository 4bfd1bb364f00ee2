//go:build cgo && linux

package mpi

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/supervised"
	"github.com/sennit-go/sennit/job"
)

// A watch tells every rank of a death or an abort, whatever the launcher does. Ranks connect only
// when they talk, so each keeps a connection to the next living one, and so sees it die. News is
// passed on once, to the ranks 1, 2, 4... places further on.
type watch struct {
	all     *job.Group
	notices *sennit.Space
	losses  atomic.Pointer[losses]
	leaving atomic.Bool // this rank is in MPI_Finalize, so others may close

	mu      sync.Mutex // orders changes to losses
	reading sync.Mutex // held while notices are handled, and for good once the process is to exit
}

// losses are the ranks that have gone before their time. A new one replaces the whole value.
type losses struct {
	ranks     map[int]error
	first     error
	unchanged context.Context // ends when the value is replaced
	change    context.CancelCauseFunc
}

// A notice's tag is its kind, and its payload one number.
const (
	rankGone   sennit.Tag = iota // the rank
	jobAborted                   // the exit status
)

var anyNotice = sennit.Match{Ignore: sennit.AnyTag}

func startWatch(all *job.Group) *watch {
	w := &watch{all: all, notices: all.Node().Space("sennit/mpi/notices")}
	w.losses.Store(newLosses(map[int]error{}, nil))
	events := all.Node().Watch(forever)
	// This is done now, while the next rank cannot yet have passed MPI_Finalize's barrier.
	w.followNext()
	go w.listen()
	go func() {
		for event := range events {
			if event.Health == sennit.Lost || event.Health == sennit.Closed && !w.leaving.Load() {
				w.lose(all.RankOf(event.Peer), event.Peer.Err())
			}
		}
	}()
	return w
}

func newLosses(ranks map[int]error, first error) *losses {
	l := &losses{ranks: ranks, first: first}
	ctx, change := context.WithCancelCause(forever)
	l.unchanged, l.change = untilLoss{ctx}, change
	return l
}

// untilLoss ends with the loss as its error, so a collective that it cuts short tells the others why.
type untilLoss struct{ context.Context }

func (c untilLoss) Err() error {
	if c.Context.Err() == nil {
		return nil
	}
	return context.Cause(c.Context)
}

// among gives the loss of one of these ranks of the world, or nil.
func (l *losses) among(members []int) error {
	for i := 0; l.first != nil && i < len(members); i++ {
		if err := l.ranks[members[i]]; err != nil {
			return err
		}
	}
	return nil
}

// followNext connects to the next rank that is not known to have gone.
func (w *watch) followNext() {
	for distance := 1; distance < w.all.Size(); distance++ {
		if next := (w.all.Rank() + distance) % w.all.Size(); w.losses.Load().ranks[next] == nil {
			p, err := w.all.Peer(forever, next)
			if err == nil {
				err = p.Err() // it may have come and gone before the watch began
			}
			if err != nil && classify(err).class == errRankGone && !w.leaving.Load() {
				w.lose(next, err)
			}
			return
		}
	}
}

func (w *watch) lose(rank int, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.losses.Load()
	if rank < 0 || rank >= w.all.Size() || old.ranks[rank] != nil {
		return
	}
	supervised.Current().Blame(rank)
	ranks, first := maps.Clone(old.ranks), old.first
	ranks[rank] = fmt.Errorf("rank %d of MPI_COMM_WORLD has gone: %w", rank, cause)
	if first == nil {
		first = ranks[rank]
	}
	w.losses.Store(newLosses(ranks, first))
	old.change(ranks[rank])
	go w.tell(forever, rankGone, int32(rank))
	go w.followNext()
}

// tell passes a notice on, and also gives it to the ranks that this one is connected to.
func (w *watch) tell(ctx context.Context, kind sennit.Tag, number int32) {
	targets, gone := map[int]bool{}, w.losses.Load().ranks
	for distance := 1; distance < w.all.Size(); distance *= 2 {
		if rank := (w.all.Rank() + distance) % w.all.Size(); gone[rank] == nil { // or its dial could last until SENNIT_LOST_AFTER
			targets[rank] = true
		}
	}
	for _, p := range w.all.Node().Peers() {
		targets[w.all.RankOf(p)] = true
	}
	delete(targets, w.all.Rank())
	var sends sync.WaitGroup
	for rank := range targets {
		sends.Go(func() {
			// A rank that cannot be told has gone, or will find that this one has.
			if p, err := w.all.Peer(ctx, rank); err == nil && w.notices.Send(ctx, p, kind, binary.LittleEndian.AppendUint32(nil, uint32(number))) == nil {
				_ = w.notices.Flush(ctx, p)
			}
		})
	}
	sends.Wait()
}

func (w *watch) listen() {
	for {
		if from, err := w.notices.Peek(forever, anyNotice); err != nil && from.Peer == nil {
			return // the node has closed
		}
		w.reading.Lock()
		w.read()
		w.reading.Unlock()
	}
}

// read handles the notices that have arrived. It needs w.reading.
func (w *watch) read() {
	for {
		m, found, _ := w.notices.TryClaim(anyNotice)
		if !found {
			return
		}
		var payload [4]byte
		from := w.all.RankOf(m.Peer)
		if from < 0 || m.Len != len(payload) {
			m.Discard()
		} else if _, err := m.Recv(forever, payload[:]); err != nil {
			continue // its sender has gone, which is news of its own
		} else if number := int32(binary.LittleEndian.Uint32(payload[:])); m.Tag == jobAborted {
			supervised.Current().Blame(from)
			w.exit(number, "")
		} else {
			w.lose(int(number), fmt.Errorf("%w, says rank %d", sennit.ErrPeerLost, from))
		}
	}
}
