package wireup

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/directory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var secret = rand.Text() + rand.Text()

func newNode(t *testing.T, listen, secret string) *sennit.Node {
	t.Helper()
	node, err := sennit.New(sennit.Config{Listen: listen, Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { CloseNode(node) })
	return node
}

type fixture struct {
	*testing.T
	ctx    context.Context
	root   *sennit.Node
	stop   context.CancelCauseFunc
	served chan error
}

func serve(t *testing.T, jobID string, size int) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	serving, stop := context.WithCancelCause(ctx)
	f := &fixture{t, ctx, newNode(t, "127.0.0.1:0", secret), stop, make(chan error, 1)}
	go func() {
		_, err := Serve(serving, f.root, directory.Job{Digest: directory.Digest(jobID)}, size)
		f.served <- err
	}()
	return f
}

func (f *fixture) client(jobID string, rank, size int) (*Client, *sennit.Peer) {
	f.Helper()
	node := newNode(f.T, "", secret)
	peer, err := node.Dial(f.ctx, f.root.Addr())
	if err != nil {
		f.Fatal(err)
	}
	return &Client{Node: node, JobID: jobID, Rank: rank, Size: size, Self: directory.Entry{ID: node.ID(), Addr: node.Addr()}}, peer
}

type result struct {
	table *directory.Table
	err   error
}

func (f *fixture) register(ctx context.Context, jobID string, rank, size int) <-chan result {
	c, peer := f.client(jobID, rank, size)
	done := make(chan result, 1)
	go func() {
		table, err := c.Register(ctx, peer)
		done <- result{table, err}
	}()
	return done
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestEveryRankGetsTheTable(t *testing.T) {
	const size = 20
	f := serve(t, "job", size)
	wantError(t, (<-f.register(f.ctx, "other", 0, size)).err, "another job")
	var results []<-chan result
	for rank := range size {
		results = append(results, f.register(f.ctx, "job", rank, size))
	}
	first := <-results[0]
	f.stop(errors.New("rank 0 has exited"))
	for _, each := range results[1:] {
		if r := <-each; r.err != nil || r.table.Len() != size || !slices.Equal(r.table.Bytes(), first.table.Bytes()) {
			t.Fatalf("got %v, and rank 0 %v", r, first)
		}
	}
	if err := <-f.served; err != nil {
		t.Fatal(err)
	}
	wantError(t, (<-f.register(f.ctx, "job", 1, size)).err, "already started")
}

func TestCauseReachesWaitingAndLateRanks(t *testing.T) {
	f := serve(t, "job", 4)
	early := f.register(f.ctx, "job", 0, 4)
	cause := errors.New("rank 3 exited \x1b[0m")
	f.stop(cause)
	var missing *MissingError
	if err := <-f.served; !errors.Is(err, cause) || !errors.As(err, &missing) || !slices.Contains(missing.Ranks, 3) {
		t.Errorf("Serve gave %v", err)
	}
	wantError(t, (<-early).err, "rank 3 exited ?[0m")
	wantError(t, (<-f.register(f.ctx, "job", 1, 4)).err, "rank 3 exited")
}

func TestRankThatGivesUpLearnsWhoIsMissing(t *testing.T) {
	f := serve(t, "job", 6)
	ended, cancel := context.WithCancel(f.ctx)
	cancel()
	err := (<-f.register(ended, "job", 1, 6)).err
	var missing *MissingError
	if !errors.Is(err, context.Canceled) || !errors.As(err, &missing) {
		t.Errorf("got %v", err)
	}
	wantError(t, err, "ranks 0, 2-5 of 6 never came")
	wantError(t, <-f.served, "rank 1 stopped waiting")
}

func TestContradictionsEndTheWireUp(t *testing.T) {
	for want, second := range map[string]struct{ rank, size int }{
		"two processes claim to be rank 1":           {1, 3},
		"the job's size is 9, but the root says 3":   {8, 9},
		"rank 0 says that the job's size is 2, but ": {0, 2},
	} {
		f := serve(t, "job", 3)
		a, b := f.register(f.ctx, "job", 1, 3), f.register(f.ctx, "job", second.rank, second.size)
		for _, err := range []error{(<-a).err, (<-b).err, <-f.served} {
			wantError(t, err, want)
		}
	}
}

func TestOtherVersionOfTheJobProtocolEndsTheWireUp(t *testing.T) {
	f := serve(t, "job", 3)
	c, peer := f.client("job", 2, 3)
	r := c.request()
	r.Version = 77
	if err := c.Node.Space(spaceName).Send(f.ctx, peer, tagRegister, encode(r)); err != nil {
		t.Fatal(err)
	}
	wantError(t, <-f.served, "rank 2 speaks version 77 of the job protocol, and the root version 2")
}

func TestRootNamesARankOfAnotherJob(t *testing.T) {
	f := serve(t, "job", 2)
	<-f.register(f.ctx, "other", 1, 2)
	f.stop(errors.New("time is up"))
	wantError(t, <-f.served, "turned away a rank of a job with another identity")
}

func TestRankThatDiesEndsTheWireUp(t *testing.T) {
	f := serve(t, "job", 3)
	c, peer := f.client("job", 2, 3)
	space := c.Node.Space(spaceName)
	if err := errors.Join(space.Send(f.ctx, peer, tagRegister, encode(c.request())), space.Flush(f.ctx, peer)); err != nil {
		t.Fatal(err)
	}
	peer.Abort()
	wantError(t, <-f.served, "rank 2 went away")
}

func TestMalformedRequestsAreIgnored(t *testing.T) {
	f := serve(t, "job", 1)
	c, peer := f.client("job", 0, 1)
	for _, junk := range []string{"", "{", strings.Repeat(" ", 1<<20)} {
		if err := c.Node.Space(spaceName).SendSync(f.ctx, peer, tagRegister, []byte(junk)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := c.Register(f.ctx, peer); err != nil {
		t.Fatal(err)
	}
}

func TestMalformedBatchEndsTheWireUp(t *testing.T) {
	one := directory.New(directory.Job{}, make([]directory.Entry, 1)).Bytes()
	for _, batch := range []request{{}, {table: one}, {Ranks: []int{1}}, {Ranks: []int{1, 0}, table: one}, {Ranks: []int{-1}, table: one}, {Ranks: []int{3}, table: one}} {
		f := serve(t, "job", 3)
		c, peer := f.client("job", 2, 3)
		r := c.request()
		r.Ranks = batch.Ranks
		if err := c.Node.Space(spaceName).Send(f.ctx, peer, tagBatch, encodeWith(r, batch.table)); err != nil {
			t.Fatal(err)
		}
		wantError(t, <-f.served, "rank 2 sent a malformed batch")
	}
}

func TestFindPassesOverStrangers(t *testing.T) {
	f, other := serve(t, "job", 2), serve(t, "other", 2)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	endpoints := []string{
		other.root.HostPort(), newNode(t, "127.0.0.1:0", rand.Text()+rand.Text()).HostPort(),
		silent.Addr().String(), newNode(t, "127.0.0.1:0", secret).HostPort(), f.root.HostPort(),
	}
	c := &Client{Node: newNode(t, "", secret), JobID: "job", Rank: 1, Size: 2}
	if peer, err := c.Find(f.ctx, endpoints); err != nil || peer.ID() != f.root.ID() {
		t.Fatalf("found %v, %v", peer, err)
	}
	_, err = c.Find(f.ctx, endpoints[:1])
	wantError(t, err, "another job")
	if _, err = c.Find(f.ctx, endpoints[1:2]); !errors.Is(err, sennit.ErrRejected) || f.ctx.Err() != nil {
		t.Errorf("with the wrong secret: %v", err)
	}

	if err := c.CheckDuplicateRoot(f.ctx, endpoints[0]); err != nil {
		t.Errorf("another job counted as a duplicate: %v", err)
	}
	c.Rank = 0
	wantError(t, c.CheckDuplicateRoot(f.ctx, f.root.HostPort()), "two processes claim to be rank 0")
	wantError(t, <-f.served, "two processes claim to be rank 0")
}
