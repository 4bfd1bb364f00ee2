package proto_test

import (
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/proto"
	"github.com/sennit-go/sennit/internal/wire"
)

// meet gives each core a new session with the other. It first makes any of the two that is missing, with these spaces open.
func meet(cores []*proto.Core, spaces ...string) (a, b *end) {
	for len(cores) < 2 {
		core := proto.New(roomyBytes, func() time.Duration { return 1 })
		for _, name := range spaces {
			core.Space(name)
		}
		cores = append(cores, core)
	}
	a, b = &end{core: cores[0]}, &end{core: cores[1]}
	a.session, b.session = a.core.NewSession(wire.ID{2}, a), b.core.NewSession(wire.ID{1}, b)
	joinByRing(a, b)
	settle(a, b)
	return a, b
}

// sendsAtOnce reports whether a message in the default space goes before the receiver has had a turn.
func sendsAtOnce(t *testing.T, from, to *end) bool {
	op := from.core.Space("").StartSend(from.session, proto.Send, 1, contents(0, 100), nil)
	from.core.Flush()
	atOnce := op.Done()
	if settle(from, to); !op.Succeeded() {
		t.Fatalf("the send ended with %+v", op.Result)
	}
	return atOnce
}

func TestNodesThatUseOnlyOtherSpacesGiveNewPeersNoCredit(t *testing.T) {
	a, b := meet(nil, "job")
	for range 100 {
		a, b = meet([]*proto.Core{a.core, b.core})
	}
	if held := a.core.Promised() + b.core.Promised(); held != 0 {
		t.Errorf("idle peers hold %d of credit", held)
	}
	if a.link.Traffic().BytesReceived == 0 {
		t.Error("nothing shows that the peer has taken up the session")
	}
	if sendsAtOnce(t, a, b) {
		t.Error("a message went without credit")
	}
	for _, user := range []*end{a, b} {
		if from, to := meet([]*proto.Core{user.core}, "job"); !sendsAtOnce(t, from, to) || !sendsAtOnce(t, to, from) {
			t.Error("a node that has used the default space waits for credit there")
		}
	}
}

func TestAPlainNodesFirstMessageWaitsForNothing(t *testing.T) {
	plain, _ := meet(nil)
	from, library := meet([]*proto.Core{plain.core}, "library")
	if !sendsAtOnce(t, from, library) || !sendsAtOnce(t, library, from) {
		t.Error("a first message waited for credit")
	}
}
