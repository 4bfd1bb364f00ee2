package bootstrap

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/boot/directory"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/testing/pmitest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var config = sennit.Config{Secret: rand.Text() + rand.Text()}

type outcome struct {
	*Result
	err error
}

// joinAll runs a rank for each set of variables.
func joinAll(t *testing.T, cfg sennit.Config, ranks ...string) []outcome {
	outcomes := make([]outcome, len(ranks))
	var running sync.WaitGroup
	for i, text := range ranks {
		running.Go(func() {
			r, err := join(t.Context(), cfg, Options{}, parse(text).of(1))
			if outcomes[i] = (outcome{r, err}); err == nil {
				t.Cleanup(func() { wireup.CloseNode(r.Node); r.Finish() })
			}
		})
	}
	running.Wait()
	return outcomes
}

// explicitRanks gives the variables of the first count ranks.
func explicitRanks(count, size int, rest string) (ranks []string) {
	for rank := range count {
		ranks = append(ranks, fmt.Sprintf("SENNIT_RANK=%d SENNIT_SIZE=%d %s", rank, size, rest))
	}
	return ranks
}

func freshJob() string { return "SENNIT_ROOT=localhost SENNIT_JOB=" + rand.Text() }

// wantJob checks that these are the ranks of one job, unconnected, and able to reach each other.
func wantJob(t *testing.T, launcher string, ranks []outcome) {
	t.Helper()
	var want []directory.Entry
	for rank, o := range ranks {
		if o.err != nil {
			t.Fatalf("rank %d: %v", rank, o.err)
		}
		want = append(want, directory.Entry{ID: o.Node.ID(), Addr: o.Node.Addr(), Process: process.Self()})
	}
	for rank, o := range ranks {
		if o.Rank != rank || o.Launcher != launcher || !slices.Equal(o.Table.Bytes(), directory.New(o.Table.Job, want).Bytes()) || len(o.Node.Peers()) > 0 {
			t.Fatalf("rank %d has %+v, and %d peers", rank, o.Result, len(o.Node.Peers()))
		}
		if !strings.HasSuffix(o.Node.Addr(), "@"+o.Node.HostPort()) || !strings.HasPrefix(o.Node.HostPort(), loopback) {
			t.Fatalf("on one host, rank %d listens at %s", rank, o.Node.Addr())
		}
	}
	if _, err := ranks[len(ranks)-1].Node.TryDial(t.Context(), want[0].Addr); err != nil {
		t.Fatal(err)
	}
}

func wantErrors(t *testing.T, ranks []outcome, text string) {
	t.Helper()
	for i, o := range ranks {
		if o.err == nil || !strings.Contains(o.err.Error(), text) {
			t.Errorf("process %d got %v, want %q", i, o.err, text)
		}
	}
}

func TestNoLauncher(t *testing.T) { wantJob(t, "none", joinAll(t, config, "")) }

func TestRankZeroServes(t *testing.T) {
	for _, transports := range []string{"shm,tcp", "tcp", "shm"} {
		cfg := config
		cfg.Transports = transports
		wantJob(t, "sennit", joinAll(t, cfg, explicitRanks(16, 16, freshJob())...))
	}
}

func TestSomebodyElseServes(t *testing.T) {
	for _, size := range []int{1, 5} {
		server, err := sennit.New(sennit.Config{Listen: loopback + ":0", Secret: config.Secret})
		if err != nil {
			t.Fatal(err)
		}
		served := make(chan error)
		go func() {
			_, err := wireup.Serve(t.Context(), server, directory.Job{Digest: directory.Digest("x")}, size)
			served <- err
		}()
		ranks := explicitRanks(size, size, "SENNIT_JOB=x SENNIT_ROOT="+server.Addr())
		wantJob(t, "sennit", joinAll(t, config, ranks...))
		if err := <-served; err != nil {
			t.Error(err)
		}
		wantErrors(t, joinAll(t, config, ranks[0]), "already started")
		wireup.CloseNode(server)
		impatient := config
		impatient.LostAfter = time.Second
		wantErrors(t, joinAll(t, impatient, ranks[0]), "the root never answered in")
	}
}

func TestJobsThatWantTheSamePortsDoNotMix(t *testing.T) {
	first, second := rand.Text(), rand.Text()
	ports := wireup.Ports(first)
	for wireup.Ports(second)[0] != ports[0] {
		second = rand.Text()
	}
	// If this fails, the port is busy anyway.
	if squatter, err := net.Listen("tcp", fmt.Sprintf("%s:%d", loopback, ports[0])); err == nil {
		defer func() { _ = squatter.Close() }()
	}
	both := joinAll(t, config, slices.Concat(
		explicitRanks(4, 4, "SENNIT_ROOT=localhost SENNIT_JOB="+first),
		explicitRanks(4, 4, "SENNIT_ROOT=localhost SENNIT_JOB="+second))...)
	wantJob(t, "sennit", both[:4])
	wantJob(t, "sennit", both[4:])
}

func TestOneJobAfterAnother(t *testing.T) {
	const size, rounds = 4, 10
	var outcomes [rounds][size]outcome
	var running sync.WaitGroup
	for rank, text := range explicitRanks(size, size, freshJob()) {
		running.Go(func() {
			for round := range rounds {
				outcomes[round][rank] = joinAll(t, config, text)[0]
			}
		})
	}
	running.Wait()
	for _, round := range outcomes {
		wantJob(t, "sennit", round[:])
	}
}

func TestSecondRankZeroIsRefused(t *testing.T) {
	rank := explicitRanks(1, 2, freshJob())[0]
	wantErrors(t, joinAll(t, config, rank, rank), "two processes claim to be rank 0")
}

// The time-outs below are what is tested. They leave the ranks ample time to reach the root.
const brief = " SENNIT_JOIN_TIMEOUT=4s"

func wantMissing(t *testing.T, ranks []outcome, text string) {
	t.Helper()
	wantErrors(t, ranks, text)
	for _, o := range ranks {
		if !errors.Is(o.err, context.DeadlineExceeded) {
			t.Errorf("%v is no time-out", o.err)
		}
	}
}

func TestTimeoutListsMissingRanks(t *testing.T) {
	t.Parallel()
	ranks := explicitRanks(4, 7, freshJob()+brief)
	ranks[0] += " SENNIT_JOIN_TIMEOUT=1m"
	wantMissing(t, joinAll(t, config, ranks[0], ranks[1], ranks[3]), "ranks 2, 4-6 of 7 never came")
}

func TestTimeoutWithNoRoot(t *testing.T) {
	ranks := explicitRanks(3, 3, freshJob()+" SENNIT_JOIN_TIMEOUT=100ms")
	wantMissing(t, joinAll(t, config, ranks[1:]...), "the root (rank 0) never answered")
}

func TestCancelEndsJoin(t *testing.T) {
	for _, rank := range explicitRanks(2, 2, freshJob()) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := join(ctx, config, Options{}, parse(rank).of(1)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", rank, err)
		}
	}
}

// pmiRanks connects the first count ranks to the server. Finish closes a rank's end.
func pmiRanks(t *testing.T, server *pmitest.Server, count, size int, rest string) (ranks []string) {
	for rank := range count {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		file := os.NewFile(uintptr(pair[1]), "launcher")
		conn, err := net.FileConn(file)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		go server.Serve(conn)
		ranks = append(ranks, fmt.Sprintf("PMI_FD=%d PMI_RANK=%d PMI_SIZE=%d MPI_LOCALNRANKS=%[3]d %s", pair[0], rank, size, rest))
	}
	return ranks
}

// pmiPortRanks gives the variables of ranks that are to connect to the server.
func pmiPortRanks(t *testing.T, server *pmitest.Server, size int) (ranks []string) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.Serve(conn)
		}
	}()
	for rank := range size {
		ranks = append(ranks, fmt.Sprintf("PMI_PORT=%v PMI_ID=%d MPI_LOCALNRANKS=%d", listener.Addr(), rank, size))
	}
	return ranks
}

func TestPMI(t *testing.T) {
	for _, launcher := range []string{pmiLauncher, pmiPortLauncher} {
		for _, size := range []int{1, 12} {
			server := pmitest.New(rand.Text(), size, 64)
			variables := pmiPortRanks(t, server, size)
			if launcher == pmiLauncher {
				variables = pmiRanks(t, server, size, size, "")
			}
			ranks := joinAll(t, config, variables...)
			wantJob(t, launcher, ranks)
			// The root's address takes two keys.
			for cmd, want := range map[string]int{"put": 2, "get": 2 * size, "barrier_in": size, "finalize": 0} {
				if got := server.Count(cmd); got != want {
					t.Errorf("%d ranks sent %s %d times, want %d", size, cmd, got, want)
				}
			}
			for _, r := range ranks {
				r.Finish()
				r.Finish()
			}
			if got := server.Count("finalize"); got != size {
				t.Errorf("%d ranks left, and %d finalized", size, got)
			}
		}
	}
}

func TestOnlyAnAddressGoesThroughPMI(t *testing.T) {
	server := pmitest.New(rand.Text(), 2, 1024)
	wantJob(t, "pmi", joinAll(t, config, pmiRanks(t, server, 2, 2, "")...))
	values := server.Values()
	text, err := hex.DecodeString(strings.TrimSuffix(values[0], "z"))
	if len(values) != 1 || err != nil || !regexp.MustCompile(`^[0-9a-f]{32}@127\.0\.0\.1:\d+$`).Match(text) {
		t.Errorf("got %q, of which the first reads %q, %v", values, text, err)
	}
}

func TestStalePMIPort(t *testing.T) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	wantErrors(t, joinAll(t, config, fmt.Sprint("PMI_ID=0 PMI_PORT=", listener.Addr())), "unset that and PMI_ID")
}

func TestRankZeroSaysWhomItTurnedAway(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*sennit.Config){
		"wrong secret":   func(c *sennit.Config) { c.Secret = rand.Text() + rand.Text() },
		"SENNIT_AUTH":    func(c *sennit.Config) { c.Secret, c.NoAuth = "", true },
		"SENNIT_ENCRYPT": func(c *sennit.Config) { c.Encrypt = "never" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			ours := config
			ours.Encrypt = "always"
			theirs := ours
			change(&theirs)
			ranks := explicitRanks(2, 2, freshJob()+brief)
			turnedAway := make(chan []outcome)
			go func() { turnedAway <- joinAll(t, theirs, ranks[1]) }()
			first := joinAll(t, ours, ranks[0])
			wantMissing(t, first, "rank 1 of 2 did not join, and the root turned away a process on 127.0.0.1")
			wantErrors(t, append(first, <-turnedAway...), want)
		})
	}
}

func TestPMITimeoutListsMissingRanks(t *testing.T) {
	t.Parallel()
	ranks := pmiRanks(t, pmitest.New(rand.Text(), 4, 1024), 2, 4, brief)
	wantMissing(t, joinAll(t, config, ranks...), "ranks 2-3 of 4 never came")
}

func TestPMIBarrierThatNeverEnds(t *testing.T) {
	t.Parallel()
	ranks := pmiRanks(t, pmitest.New(rand.Text(), 3, 1024), 2, 2, brief)
	wantMissing(t, joinAll(t, config, ranks...), "every rank came, but")
}

func TestPMITimeoutAcrossHosts(t *testing.T) {
	ranks := pmiRanks(t, pmitest.New(rand.Text(), 4, 1024), 2, 4, "MPI_LOCALNRANKS=2"+brief)
	cfg := config
	cfg.Listen = loopback + ":0"
	t.Parallel()
	wantMissing(t, joinAll(t, cfg, ranks...), "never came to the launcher's barrier")
}

// These ranks take their job to be large and on several hosts. They can guess one of those.
func largePMIRanks(t *testing.T, count, size int, rest string) (sennit.Config, []string) {
	cfg := config
	cfg.Listen = loopback + ":0"
	rest = fmt.Sprintf("MOST_DIRECT=2 MPI_LOCALNRANKS= SLURM_STEP_NUM_TASKS=%d SLURM_STEP_NODELIST=localhost %s", size, rest)
	return cfg, pmiRanks(t, pmitest.New(rand.Text(), size, 1024), count, size, rest)
}

func TestPMIThroughARelay(t *testing.T) {
	cfg, variables := largePMIRanks(t, 12, 12, "")
	ranks := joinAll(t, cfg, variables...)
	for rank, o := range ranks {
		if o.err != nil {
			t.Fatalf("rank %d: %v", rank, o.err)
		}
		if _, err := o.Node.TryDial(t.Context(), o.Table.At((rank+1)%len(ranks)).Addr); err != nil {
			t.Error(err)
		}
	}
}

func TestPMITimeoutListsMissingRanksThroughARelay(t *testing.T) {
	t.Parallel()
	cfg, variables := largePMIRanks(t, 5, 7, brief)
	wantMissing(t, joinAll(t, cfg, variables...), "ranks 5-6 of 7 never came")
}

func TestStalePMIDescriptor(t *testing.T) {
	wantErrors(t, joinAll(t, config, "PMI_FD=999999 PMI_RANK=0 PMI_SIZE=1"), "PMI_FD is 999999, but")
}
