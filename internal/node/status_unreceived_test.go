package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/node"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestAReportSumsUnreceivedMessages(t *testing.T) {
	for _, oneHost := range []bool{true, false} {
		twoSides(t, oneHost, func(t *testing.T, owner, user side) {
			ctx := t.Context()
			for _, tag := range []sennit.Tag{5, 6, 5} {
				user.check(user.peer.Send(ctx, tag, []byte("abc")))
			}
			large := user.peer.StartSend(5, make([]byte, mib))
			user.check(user.Space("elsewhere").Send(ctx, user.peer, 7, nil))
			time.Sleep(5 * time.Second) // of the simulation
			got := owner.status().Unreceived
			want := []inspect.Unreceived{
				{Opened: true, Peer: user.ID(), Tag: 5, Messages: 3, Bytes: mib + 6, Announced: 1},
				{Opened: true, Peer: user.ID(), Tag: 6, Messages: 1, Bytes: 3},
				{Space: got[len(got)-1].Space, Peer: user.ID(), Tag: 7, Messages: 1},
			}
			if !slices.Equal(got, want) || !strings.HasPrefix(want[2].Space, "#") {
				t.Fatalf("got %+v", got)
			}
			owner.shows(fmt.Sprint("from node ", user.ID(), " tag 5 3 1 MiB 1"), "tag 7 in a space not opened here 1 0 B 0")
			owner.Space("elsewhere")
			for range 3 {
				_, err := owner.Recv(ctx, 5, make([]byte, mib))
				owner.check(err)
			}
			_, err := large.Wait(ctx)
			user.check(err)
			if want[2].Space, want[2].Opened = "elsewhere", true; !slices.Equal(owner.status().Unreceived, want[1:]) {
				t.Errorf("got %+v", owner.status().Unreceived)
			}
		})
	}
}

func TestOneSendersTagsDoNotHideAnothersMessage(t *testing.T) {
	const flood = 500_000
	start := func() *sennit.Node {
		n, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Close(t.Context()) }) // the context has ended, so it does not wait
		return n
	}
	receiver, quiet := start(), start()
	send := func(from *sennit.Node, messages sennit.Tag) {
		to, err := from.Dial(t.Context(), receiver.Addr())
		for tag := sennit.Tag(0); tag < messages && err == nil; tag++ {
			err = to.Send(t.Context(), tag, nil)
		}
		if err != nil || to.Flush(t.Context()) != nil {
			t.Fatal(err, to.Err())
		}
	}
	send(start(), flood)
	send(quiet, 1)
	began := time.Now()
	r := (*node.Node)(receiver).Status()
	t.Log("the report took", time.Since(began))
	if rows := inspect.MostUnreceivedTags; len(r.Unreceived) != rows+1 || r.Unreceived[rows].Peer != quiet.ID() || r.UnreceivedOmitted != flood-rows || r.UnreceivedPartial {
		t.Errorf("%d omitted, after %+v", r.UnreceivedOmitted, r.Unreceived)
	}
}
