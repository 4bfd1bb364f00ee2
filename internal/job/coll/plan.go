package coll

import (
	"context"
	"slices"

	"github.com/sennit-go/sennit/internal/job/reduce"
	"github.com/sennit-go/sennit/internal/job/segment"
	"github.com/sennit-go/sennit/internal/lease"
	"github.com/sennit-go/sennit/internal/node"
)

// A plan is the schedule of a barrier or a short all-reduce by messages, for direct code. It serves data of any length
// up to segment.InlineBytes, as it names values and not bytes. The caller's data is value 0.
//
// Direct code that cannot finish says how many transfers it has made, and leaves what it has received. [Run] then
// starts the schedule from its beginning, and replays those.
type plan struct {
	count uint32 // 0 if there is no plan
	steps [mostPlanned]plannedStep
}

type plannedStep struct {
	action           action // doSend, doRecv, doCombine or doCopy
	dst, left, right uint8
	peer             uint32
}

const (
	mostPlanned, mostValues, mostPlannedReceives = 48, 16, 16

	valueBytes = 8 // in the schedule that a plan is made from
)

// plans are the part of a [Direct] for a team that has no segment.
type plans struct {
	until              uint64 // the number of the last collective that they serve
	barrier, allReduce plan
	transfers          uint32
	received           [mostPlannedReceives][segment.InlineBytes]byte
}

// makePlans needs history to be busy.
func (t *Team) makePlans() {
	p := &t.direct.plans
	p.until, t.planned = t.attachAfter, t.planned[:0]
	t.makePlan(&p.barrier, shape{kind: Barrier, recordBytes: 1})
	t.makePlan(&p.allReduce, shape{kind: AllReduce, element: reduce.ElementOf[uint64](), bytes: valueBytes, recordBytes: valueBytes})
}

func (t *Team) makePlan(p *plan, sh shape) {
	sc, peers := &schedule{place: t.place, shape: sh}, t.planned
	(&builder{schedule: sc, layouts: new(layouts)}).build()
	value := func(s span) uint8 { return uint8(int(s.slot-recvSlot) + s.start/valueBytes) }
	count, receives := 0, 0
	p.count = 0
	for pc, round := 0, 0; pc < len(sc.steps); pc++ {
		s := sc.steps[pc]
		sc.resolve(&s, round, nil)
		switch s.action {
		case doWait, doConnect: // direct code finishes each transfer before the next step
			continue
		case doRepeat:
			if round = (round + 1) % s.rounds; round > 0 {
				pc = s.loopStart - 1
			}
			continue
		case doStartRecv, doRecv:
			s.action, receives = doRecv, receives+1
		case doSend, doCombine, doCopy:
		default:
			return
		}
		rank := sc.inGroup(s.peer)
		if s.action <= doRecv && !slices.Contains(peers, rank) {
			peers = append(peers, rank)
		}
		if count == mostPlanned || receives > mostPlannedReceives || len(peers) > lease.MostSockets || sc.scratchBytes >= mostValues*valueBytes {
			return
		}
		step := &p.steps[count]
		*step, count = plannedStep{action: s.action, peer: uint32(rank)}, count+1
		for i, to := range [...]*uint8{&step.dst, &step.left, &step.right} {
			if part := *s.spans()[i]; part.len > 0 {
				*to = value(part)
			}
		}
	}
	p.count, t.planned = uint32(count), peers
}

// replan runs a schedule that direct code has begun by its plan.
func (e *execution) replan(ctx context.Context, sc *schedule) error {
	e.replays, e.replayed, e.team.wantsRoutes = int(e.team.direct.plans.transfers), 0, true
	err := e.run(ctx, sc)
	e.replays = 0
	return err
}

// replay stands for a transfer that has been made. A send may have yet to leave the host.
func (e *execution) replay(s *step, peer *node.Peer) {
	if e.replays--; s.action == doSend {
		e.pending = append(e.pending, transfer{e.team.space.StartTransmitting(peer), e.awaited, -1})
	} else {
		copy(e.memory(&s.dst), e.team.direct.plans.received[e.replayed][:])
		e.replayed++
	}
}

// WantsRoutes reports whether direct code has left a plan to [Run] since the last call of Routes.
func (t *Team) WantsRoutes() bool { return t.wantsRoutes }

// Routes appends those that the plans use. Their keys are ranks.
func (t *Team) Routes(routes []node.Route) []node.Route {
	for _, rank := range t.planned {
		if peer := t.peers.Load(rank); peer != nil {
			routes = append(routes, node.Route{Key: uint64(rank), Space: t.space, Peer: peer})
		}
	}
	t.wantsRoutes = false
	return routes
}
