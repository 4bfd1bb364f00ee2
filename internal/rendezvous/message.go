// Package rendezvous brings the ranks of a job together at one node, the root, and gives each of
// them every rank's address.
//
// The root is a node of its own, and so is each rank's visitor, so the ranks' real nodes start with
// no peers. A visitor that is not sure of the root's port first asks whose root it has reached.
// It then enrols, and waits for one answer: the table, or why there will be none.
package rendezvous

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/process"
)

// MostRanks is the size of the largest job.
const MostRanks = 1 << 20

const (
	spaceName = "sennit.rendezvous.1"

	mostRequestBytes = 16 << 10 // holds the longest address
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
)

type request struct {
	Job        string // a digest
	Rank, Size int
	Member     Member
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
)

type answer struct {
	Status   status
	Members  []Member `json:",omitempty"`
	Missing  []int    `json:",omitempty"`
	Reason   string   `json:",omitempty"`
	TimedOut bool     `json:",omitempty"`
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
