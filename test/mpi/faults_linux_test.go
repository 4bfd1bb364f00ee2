//go:build system

package mpi

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

func eachTransport(t *testing.T, test func(t *testing.T, h host, setting string)) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) { test(t, newHost(t), "--env=SENNIT_TRANSPORTS="+transport) })
	}
}

func TestPromises(t *testing.T) {
	for _, role := range strings.Fields(`invalid threads signals parting background freed ahead junk unwanted tools
		modes inherited orphans uncancellable pending backlog straggler reductions detached forms`) {
		t.Run(role, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, h host, setting string) {
				equal(t, h.sennit(3, setting, own(t), role).want(0), done(3))
			})
		})
	}
}

func TestFinalizeReportsNoControlMessageOfAFreedCommunicator(t *testing.T) {
	h := newHost(t)
	for range 20 { // the race is won in about one run of eight
		equal(t, h.sennit(3, own(t), "hasty").want(0), done(3))
	}
}

func TestADeadRankGivesAnErrorCode(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		var runs []*run
		for way := range strings.FieldsSeq("recv ssend any probe allreduce neighbour waitany test ibarrier finalize") {
			runs = append(runs, h.sennit(5, "--keep-going", setting, own(t), "death", way))
		}
		for _, r := range runs {
			if r.want(137, "rank 4", "SIGKILL") != done(4) {
				t.Errorf("not every survivor finished:\n%s", &r.stderr)
			}
		}
	})
}

func TestAForkedChildHasNoSocketsAndNoMPI(t *testing.T) {
	const refusal = "MPI_Finalize: MPI cannot be used in a forked child"
	eachTransport(t, func(t *testing.T, h host, setting string) {
		equal(t, h.sennit(3, setting, own(t), "forks").want(0, refusal), done(3))
		equal(t, h.sennit(3, "--keep-going", setting, own(t), "survived").want(137, "rank 2", "SIGKILL"), done(2))
	})
	equal(t, newHost(t).hydra(ours(t, "lib"), 3, own(t), "forks").want(0, refusal), done(3))
}

func TestASendThatHasReturnedOutlastsAnExit(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		for way := range strings.FieldsSeq("send wait detach") {
			equal(t, h.sennit(2, "--keep-going", setting, own(t), "sudden", way).want(137, "rank 1", "SIGKILL"), done(1))
		}
	})
}

func TestLocalCallsDoNotWaitForAStoppedRank(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		equal(t, h.sennit(6, setting, own(t), "stopped").want(0), done(6))
	})
}

func TestTwoRootsAreReported(t *testing.T) {
	const notSame = 40
	eachTransport(t, func(t *testing.T, h host, setting string) {
		for on := range strings.FieldsSeq("world kept freed started") {
			h.sennit(2, setting, own(t), "roots", on).want(notSame, "sennit mpi: rank", "root")
		}
	})
}

func TestEachProgramOfAJobKnowsItsNumber(t *testing.T) {
	program := own(t)
	words := []string{program, "program", "0", ":", "-n", "2", program, "program", "1"}
	t.Run("sennit", func(t *testing.T) { equal(t, newHost(t).sennit(1, words...).want(0), done(3)) })
	t.Run("MPICH", func(t *testing.T) { equal(t, newHost(t).hydra(ours(t, "lib"), 1, words...).want(0), done(3)) })
	t.Run("Open MPI", func(t *testing.T) {
		launcher := []string{other(t, "openmpi", "bin/mpiexec"), "--allow-run-as-root", "--oversubscribe", "-n", "1"}
		equal(t, newHost(t).start(append(launcher, words...)...).want(0), done(3))
	})
}

// With --keep-going the launcher ends no rank, so the library has to.
func TestAbortEndsEveryRank(t *testing.T) {
	eachTransport(t, func(t *testing.T, h host, setting string) {
		for code, status := range map[string]int{"42": 42, "0": 0, "256": 1} {
			r := h.sennit(7, "--keep-going", setting, own(t), "abort", code)
			equal(t, r.want(status, "rank 1: MPI_Abort was called with code "+code), "unflushed")
			equal(t, fmt.Sprint(strings.Count(r.stderr.String(), "sennit mpi:")), "1")
		}
	})
	h := newHost(t)
	for range 10 { // which rank exits first varies
		h.hydra(ours(t, "lib"), 4, own(t), "abort", "42").want(42, "MPI_Abort was called")
	}
}

func TestAFatalErrorNamesItsCause(t *testing.T) {
	h := newHost(t)
	h.sennit(3, "--keep-going", own(t), "fatal").want(6, "rank 1: MPI_Send: a communicator of 3 has no rank 77")
	h.sennit(1, own(t), "early").want(16, "MPI_Barrier: MPI_Init has not been called")
}

func TestTheProgramsOwnSignalsStillEndIt(t *testing.T) {
	h := newHost(t)
	h.sennit(1, own(t), "crash", "segv").want(139, "SIGSEGV")
	h.sennit(1, own(t), "crash", "pipe").want(141, "SIGPIPE")
}

func TestAProfilerAndExceptionsInCPlusPlus(t *testing.T) {
	const source = "testdata/profiled.cpp"
	program := compile(t, "c++", "profiled", source, ourFlags(t)...)
	equal(t, newHost(t).start("LD_LIBRARY_PATH="+ours(t, "lib"), program).want(0), "1 barrier, caught MPI_ERR_ROOT\n")
}

// Makefiles compile and link in two steps, and their programs need no path to be set.
func TestTheCompilerWrapper(t *testing.T) {
	object, program := filepath.Join(t.TempDir(), "a.o"), filepath.Join(t.TempDir(), "a.out")
	equal(t, output(t, ours(t, "bin/mpicxx"), "-Wall", "-Wextra", "-pedantic", "-c", "testdata/profiled.cpp", "-o", object), "")
	equal(t, output(t, ours(t, "bin/mpicxx"), object, "-o", program), "")
	equal(t, newHost(t).start(program).want(0), "1 barrier, caught MPI_ERR_ROOT\n")
}

func TestTheMPIFlagBeatsAnRPATH(t *testing.T) {
	program := compile(t, "c++", "rpath", "testdata/profiled.cpp", append(mpichFlags(t), "-Wl,--disable-new-dtags,-rpath,"+mpich(t, "lib"))...)
	equal(t, newHost(t).sennit(1, program).want(0), "1 barrier, caught MPI_ERR_ROOT\n")
}

// startOnTwoHosts starts four ranks, with no launcher. The last two are on another host than the first.
func startOnTwoHosts(t *testing.T) (a host, start func(words ...string) []*run) {
	lab, dir := netlab.Test(t), t.TempDir()
	hosts := []host{{lab.Host("alpha"), t, dir}, {lab.Host("beta"), t, dir}}
	lab.Join(hosts[0].Port("eth0", "10.0.0.1/24"), hosts[1].Port("eth0", "10.0.0.2/24"))
	return hosts[0], func(words ...string) (runs []*run) {
		for rank := range 4 {
			variables := []string{"LD_LIBRARY_PATH=" + ours(t, "lib"), fmt.Sprint("SENNIT_RANK=", rank), "SENNIT_SIZE=4", "SENNIT_ROOT=10.0.0.1:7000"}
			runs = append(runs, hosts[rank/2].start(append(variables, words...)...))
		}
		return runs
	}
}

func TestSplittingBySharedMemoryFollowsTheHosts(t *testing.T) {
	_, start := startOnTwoHosts(t)
	for rank, r := range start(own(t), "hosts") {
		equal(t, r.want(0), fmt.Sprintf("%d/4 %s\ndone\n", rank, []string{"alpha 1", "beta 5"}[rank/2]))
	}
}

// A refused dial proves nothing, so ranks that never talked to the dead one have to be told.
func TestADeathOnAnotherHostIsSeenWithoutWaitingOutTheSilence(t *testing.T) {
	_, start := startOnTwoHosts(t)
	for way := range strings.FieldsSeq("recv ssend any allreduce") {
		runs := start("SENNIT_LOST_AFTER=1h", own(t), "death", way)
		for _, r := range runs[:3] {
			equal(t, r.want(0), done(1))
		}
	}
}

func TestAJobIsRightWhileItsSocketsAreReset(t *testing.T) {
	h, start := startOnTwoHosts(t)
	const rounds, leastResets = "MIX_ROUNDS=60", 100
	h.sennit(4, "-x", rounds, portable(t), "calm", "fanout", "halo", "mix").want(0)
	// However fast a job is, enough of them meet enough resets.
	for job, resets := 0, 0; resets < leastResets; job++ {
		if job == 20 {
			t.Fatalf("only %d sockets were reset", resets)
		}
		prefix := fmt.Sprint("rough", job)
		runs := start(rounds, portable(t), prefix, "fanout", "halo", "mix")
		for finished := false; !finished; {
			select {
			case <-runs[0].Done():
				finished = true
			case <-time.After(20 * time.Millisecond):
				if !missing(filepath.Join(h.dir, prefix+".0")) { // MPI_Init has returned
					n, err := h.Reset()
					must(t, err)
					resets += n
				}
			}
		}
		for _, r := range runs {
			r.want(0)
		}
		equal(t, h.printed(prefix, 4), h.printed("calm", 4))
	}
}
