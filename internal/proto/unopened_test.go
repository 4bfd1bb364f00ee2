package proto_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

const (
	roomyBytes = 256 << 20
	tooMany    = proto.MaxForeignSpaces + 1000
)

// sendInMany sends a message of i%100 bytes in each space i.
func sendInMany(from *end, prefix string) (sends []*proto.Op) {
	for i := range tooMany {
		sends = append(sends, from.core.Space(fmt.Sprint(prefix, i)).StartSend(from.session, proto.Send, 1, contents(0, i%100), nil))
	}
	return sends
}

func countDone(ops []*proto.Op) int {
	return len(slices.DeleteFunc(slices.Clone(ops), func(op *proto.Op) bool { return !op.Done() }))
}

func TestTooManyUnopenedSpacesHoldTheSenderBack(t *testing.T) {
	for _, order := range []string{"forwards", "backwards", "shuffled"} {
		t.Run(order, func(t *testing.T) {
			eachLink(t, roomyBytes, func(p *pair) {
				sends := sendInMany(p.from, "")
				if p.settle(); p.to.session.Err() != nil || countDone(sends) > proto.MaxForeignSpaces || p.to.core.Spaces() > proto.MaxForeignSpaces+1 {
					p.Fatalf("%d sends are done, in %d spaces, with error %v", countDone(sends), p.to.core.Spaces(), p.to.session.Err())
				}
				numbers := p.random.Perm(tooMany)
				if order != "shuffled" {
					slices.Sort(numbers)
				}
				if order == "backwards" {
					slices.Reverse(numbers)
				}
				for _, i := range numbers {
					space := p.to.core.Space(fmt.Sprint(i))
					op := space.StartRecv(proto.Recv, proto.Selector{Tag: 1}, make([]byte, 100), 100)
					if p.settle(); !op.Succeeded() || op.Len != i%100 || !sends[i].Succeeded() {
						p.Fatalf("space %d: %+v", i, op.Result)
					}
				}
			})
		})
	}
}

func TestDeferredSpacesGoOnWhenThereIsRoom(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		sends := sendInMany(p.from, "")
		p.settle()
		for i := range proto.MaxForeignSpaces / 2 {
			p.to.core.Space(fmt.Sprint(i))
		}
		if p.settle(); countDone(sends) != tooMany {
			p.Errorf("%d sends are done", countDone(sends))
		}
	})
}

func TestTwoNodesThatDeferEachOtherCanClose(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		sendInMany(p.from, "there")
		sendInMany(p.to, "back")
		p.settle()
		p.from.session.StartClose()
		p.to.session.StartClose()
		p.settle()
		for _, e := range []*end{p.from, p.to} {
			if err := e.session.Outcome(); !e.session.Gone() || !errors.Is(err, errs.ErrPeerClosed) {
				p.Errorf("gone: %v, with outcome %v", e.session.Gone(), err)
			}
		}
	})
}

func TestASendThatAClosingSpaceRefusesNamesIt(t *testing.T) {
	eachLink(t, fewSlotsBytes, func(p *pair) {
		out := p.from.core.Space("library")
		sends := []*proto.Op{out.StartSend(p.from.session, proto.SyncSend, 1, nil, nil)}
		for range 100 {
			sends = append(sends, out.StartSend(p.from.session, proto.Send, 2, nil, nil))
		}
		p.settle()
		p.to.core.Space("library").StartClose()
		p.settle()
		p.to.core.Space("library").StartRecv(proto.Recv, proto.Selector{Tag: 2}, nil, 0) // which frees a slot
		later := out.StartSend(p.from.session, proto.Send, 2, nil, nil)
		p.settle()
		for _, op := range []*proto.Op{sends[0], sends[100], later} {
			if closed, ok := errors.AsType[*errs.ClosedError](op.Err); !ok || closed.Space != "library" {
				p.Errorf("a send gave %v", op.Err)
			}
		}
	})
}

func TestOnlyTheLatestClosedSpacesAreRemembered(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		late, oldest := p.from.core.Space("oldest"), p.to.core.Space("oldest")
		late.StartSend(p.from.session, proto.Send, 1, nil, nil)
		p.settle()
		oldest.Shut(errs.ErrClosed)
		p.in.Shut(errs.ErrClosed)
		for i := range proto.KeptNames {
			p.to.core.Space(fmt.Sprint(i)).Shut(errs.ErrClosed)
		}
		late.StartSend(p.from.session, proto.Send, 1, nil, nil) // with credit, and before it has heard
		recent := p.from.core.Space("0").StartSend(p.from.session, proto.Send, 1, nil, nil)
		if p.settle(); p.to.session.Err() != nil || !errors.Is(recent.Err, errs.ErrPeerClosed) {
			p.Fatalf("the session's error is %v, and the send's %v", p.to.session.Err(), recent.Err)
		}
		if records := p.to.core.ClosedRecords(p.to.session); records != proto.KeptNames+1 {
			p.Errorf("%d records are kept", records)
		}
		for name, want := range map[string]error{"": errs.ErrClosed, "0": errs.ErrClosed, "oldest": errs.ErrPeerClosed} {
			op := p.to.core.Space(name).StartSend(p.to.session, proto.Send, 1, nil, nil)
			if p.settle(); !errors.Is(op.Err, want) {
				p.Errorf("a send in %q gave %v", name, op.Err)
			}
		}
	})
}
