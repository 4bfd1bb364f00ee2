package proto_test

import (
	"testing"

	"github.com/sennit-go/sennit/internal/proto"
)

// sendTags leaves a message waiting for each tag from first up to end.
func sendTags(p *pair, first, end uint64) {
	for tag := first; tag < end; tag++ {
		p.from.core.Space("").StartSend(p.from.session, proto.Send, tag, nil, nil)
	}
	p.settle()
}

func receiveTag(p *pair, tag uint64) {
	if op := p.to.core.Space("").StartRecv(proto.Recv, proto.Selector{Tag: tag}, nil, 0); !op.Succeeded() {
		p.Fatalf("tag %d: %+v", tag, op.Result)
	}
}

func TestACensusGoesOnWhileMessagesComeAndGo(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		sendTags(p, 0, 100)
		census := p.to.core.StartCensus()
		list := census.Step(nil, 10)
		if len(list) != 10 {
			p.Fatalf("one step gave %d", len(list))
		}
		receiveTag(p, 10) // where it was to go on
		receiveTag(p, 50)
		sendTags(p, 100, 120) // which reuse the records of those
		for !census.Done() {
			list = census.Step(list, 7)
		}
		for i, m := range list {
			if m.Tag == 10 || m.Tag == 50 || m.Tag >= 100 || i > 0 && m.Tag <= list[i-1].Tag {
				p.Fatalf("got %+v", list)
			}
		}
		if len(list) != 98 || census.Partial {
			p.Errorf("%d messages, and partial is %v", len(list), census.Partial)
		}
	})
}

func TestACensusGivesUpIfItKeepsLosingItsPlace(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		sendTags(p, 0, 100)
		census := p.to.core.StartCensus()
		for tag := uint64(0); !census.Done(); tag += 2 {
			census.Step(nil, 1)
			receiveTag(p, tag)
			receiveTag(p, tag+1)
		}
		if !census.Partial {
			p.Error("it claims to be whole")
		}
	})
}

func TestACensusOutlivesItsSpace(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		sendTags(p, 0, 10)
		census := p.to.core.StartCensus()
		census.Step(nil, 1)
		p.to.core.Space("").Shut(errAbandoned)
		if rest := census.Step(nil, 1); len(rest) > 0 || !census.Done() {
			p.Errorf("got %+v", rest)
		}
	})
}
