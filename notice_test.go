package sennit_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

// One send is under way when the peer leaves, and one starts after. Nobody sees their errors.
func TestOnlyNoticesAreNoLoss(t *testing.T) {
	for lost, start := range map[int]func(*sennit.Space, *sennit.Peer, sennit.Tag, []byte) sennit.Request{
		0: (*sennit.Space).StartNotice,
		2: (*sennit.Space).StartSend,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		config := sennit.Config{Listen: "127.0.0.1:0", Secret: testkit.Secret}
		stays, err := sennit.New(config)
		leaves, other := sennit.New(config)
		if err = errors.Join(err, other); err != nil {
			t.Fatal(err)
		}
		peer, err := stays.Dial(ctx, leaves.Addr())
		if err != nil {
			t.Fatal(err)
		}
		start(stays.Space("s"), peer, 1, make([]byte, 1<<20))
		if err := leaves.Close(ctx); err != nil {
			t.Fatal(err)
		}
		<-peer.Done()
		start(stays.Space("s"), peer, 1, nil)
		err = stays.Close(ctx)
		if loss, _ := errors.AsType[*sennit.UndeliveredError](err); lost == 0 && err != nil || lost > 0 && (loss == nil || loss.Messages != lost) {
			t.Errorf("Close gave %v, want %d lost", err, lost)
		}
	}
}
