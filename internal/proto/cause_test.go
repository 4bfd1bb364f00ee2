package proto_test

import (
	"errors"
	"testing"

	"github.com/sennit-go/sennit/internal/errs"
	"github.com/sennit-go/sennit/internal/proto"
)

func TestAFlushGivesItsFirstCause(t *testing.T) {
	eachLink(t, roomyBytes, func(p *pair) {
		closedSpace := func(err error) string {
			if closed, ok := errors.AsType[*errs.ClosedError](err); ok {
				return closed.Space
			}
			return "none"
		}
		names := []string{"first", "second"}
		for _, name := range names {
			p.to.core.Space(name).Shut(errs.ErrClosed)
			p.from.core.Space(name).StartSend(p.from.session, proto.Send, 1, nil, nil)
			p.settle()
		}
		for _, name := range names {
			if f := p.from.session.StartFlush(p.from.core.Space(name)); closedSpace(f.Err) != name {
				p.Errorf("a flush of %q gave %v", name, f.Err)
			}
		}
		p.send(1, 1) // which is never acknowledged
		p.from.session.Abort(&errs.LostError{Cause: errAbandoned})
		if err := p.from.session.Outcome(); closedSpace(err) != "first" || !errors.Is(err, errs.ErrPeerLost) {
			p.Errorf("the outcome is %v", err)
		}
	})
}
