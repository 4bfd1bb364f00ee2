// Package wireup brings the ranks of a job together at one node, the root, and gives each of
// them every rank's address.
//
// The root is a node of its own, and so is each rank's visitor, so the ranks' real nodes start with
// no peers. A visitor that is not sure of the root's port first asks whose root it has reached.
// It then enrols, and waits for one answer: the table, or why there will be none.
//
// Where a launcher names a host that need not be rank 0's, a signpost there gives the root's address.
package wireup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
)

// MostRanks is the size of the largest job.
const MostRanks = 1 << 20

const (
	// The space's name never changes, so that ranks of different versions can be told so.
	spaceName = "sennit.rendezvous.1"
	// version is that of all that a job's ranks must agree on above the wire, such as algorithms.
	version = 2

	mostRequestBytes = 32 << 10 // holds two of the longest addresses
	mostTextBytes    = 1 << 10

	// grace is how long a last exchange may go on after its context has ended.
	grace = 5 * time.Second
)

// Member is one rank's node.
type Member struct {
	ID   sennit.ID
	Addr string
	// Process was running when the meeting ended, or soon before. It is zero where that cannot be told.
	Process process.Identity `json:",omitzero"`
}

// The kinds of request. Every answer has the tag tagAnswer.
const (
	tagAsk    sennit.Tag = iota + 1 // is this the job's root?
	tagEnrol                        // answered when the meeting ends
	tagGiveUp                       // ends the meeting, and so brings the answer to tagEnrol
	tagRival                        // the sender is another rank 0 of a job with this identity
	tagAnswer
	tagAnnounce // tells a signpost where the root is, and has no answer
)

type request struct {
	Version    int
	Job        string // a digest
	Rank, Size int
	Member     Member
	Root       string `json:",omitempty"`
	Reason     string `json:",omitempty"`
	TimedOut   bool   `json:",omitempty"`
}

type status string

const (
	statusOpen     status = "open"
	statusOtherJob status = "other job"
	statusOver     status = "over" // it had ended before the request came
	statusFailed   status = "failed"
	statusComplete status = "complete"
	statusSignpost status = "signpost"
)

type answer struct {
	Status     status
	Members    []Member `json:",omitempty"`
	Root       string   `json:",omitempty"` // from a signpost that has been told
	Missing    []int    `json:",omitempty"`
	TurnedAway string   `json:",omitempty"`
	Reason     string   `json:",omitempty"`
	TimedOut   bool     `json:",omitempty"`
}

func digest(jobID string) string {
	sum := sha256.Sum256([]byte(jobID))
	return hex.EncodeToString(sum[:])
}

func encode(message any) []byte {
	data, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("rendezvous: encoding a %T: %v", message, err))
	}
	return data
}

// answerRequests runs until the space's node is closed. An answer that is nil is not sent.
func answerRequests(space *sennit.Space, handle func(*sennit.Peer, sennit.Tag, request) *answer) error {
	ctx := context.Background()
	for {
		message, err := space.Claim(ctx, sennit.Match{Ignore: sennit.AnyTag})
		if errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed) && !errors.Is(err, sennit.ErrClosed) {
			continue // a request went with its sender
		} else if err != nil {
			return err
		}
		if message.Len > mostRequestBytes {
			message.Discard()
			continue
		}
		go func() { // a slow visitor holds up no other
			var r request
			data := make([]byte, message.Len)
			if _, err := message.Recv(ctx, data); err != nil || json.Unmarshal(data, &r) != nil {
				return
			}
			if a := handle(message.Peer, message.Tag, r); a != nil {
				_ = space.Send(ctx, message.Peer, tagAnswer, encode(a)) // it may have gone
			}
		}()
	}
}

// outlast gives a context that ends some time after ctx does.
func outlast(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(by):
			cancel()
		case <-longer.Done():
		}
	})
	return longer, func() { stop(); cancel() }
}

// Dismiss closes a root's or a visitor's node. Whatever mattered has been flushed or answered by
// then, so a goodbye that is not acknowledged in time is no failure.
func Dismiss(node *sennit.Node) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = node.Close(ctx)
}
