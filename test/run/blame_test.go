package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	library "github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/job/recovery"
	"github.com/sennit-go/sennit/job"
)

const loopback = "127.0.0.1:0"

func init() {
	roles["fail"], roles["unwind"], roles["outlive"], roles["bystand"] = fail, unwind, outlive, bystand
	roles["outstay"] = outstay
}

// fail has rank 2 fail between two sums. The others exit as soon as they see that.
func fail(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g, err := job.Join(ctx, library.Config{Listen: args[1]})
	if err != nil {
		return err
	}
	if err := job.AllReduce(ctx, g, job.Sum, []int64{1}); err != nil {
		return err
	}
	if g.Rank() != 2 {
		return job.AllReduce(ctx, g, job.Sum, []int64{1})
	}
	switch args[0] {
	case "crash":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "revoke":
		g.Revoke()
	case "leave", "finish":
		_ = g.Leave(ctx) // the others may be gone by then
	default:
		defer func() { _ = g.Leave(ctx) }()
		panic("the real cause")
	}
	if args[0] == "finish" {
		return nil
	}
	time.Sleep(300 * time.Millisecond) // by then the others have exited
	panic("the real cause")
}

func TestFirstFailureGetsTheBlame(t *testing.T) {
	for way, status := range map[string]int{"panic": 2, "leave": 2, "revoke": 2, "crash": 137} {
		for hosts, at := range map[string]string{"localhost:4": "localhost", "localhost,a,b:2": "b"} {
			// The wrapper outlives the process that joined, and has its status.
			l := remote(t, "--host", hosts, "sh", "-c", `"$@"; exit`, "sh", self, "play", "fail", way, loopback)
			l.want(status, fmt.Sprintf("sennit run: rank 2 on %s exited with status %d\n", at, status))
			if text := l.stderr.String(); strings.Count(text, "sennit run:") != 1 || way != "crash" && !strings.Contains(text, "panic: the real cause") {
				t.Errorf("%s on %s:\n%s", way, hosts, text)
			}
		}
	}
	command(t, "-n", "4", self, "play", "fail", "crash", loopback).want(137, "rank 2 on localhost was killed by SIGKILL")
	command(t, "-n", "4", "--keep-going", self, "play", "fail", "leave", loopback).want(2, "rank 0 on localhost exited with status 1")
}

// unwind has rank 2 fail, in a subgroup or not. All leave what they are in, the others one after
// another, and rank 2 exits last.
func unwind(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	all, err := job.Join(ctx, library.Config{Listen: loopback})
	if err != nil {
		return err
	}
	g := all
	if args[0] == "subgroup" {
		if g, err = all.Dup(ctx); err != nil {
			return err
		}
	}
	if err := job.AllReduce(ctx, g, job.Sum, []int64{1}); err != nil {
		return err
	}
	if g.Rank() != 2 {
		time.Sleep(time.Duration(g.Rank()) * 100 * time.Millisecond)
		return errors.Join(job.AllReduce(ctx, g, job.Sum, []int64{1}), g.Leave(ctx), all.Leave(ctx))
	}
	_ = g.Leave(ctx) // the others may be gone by then
	time.Sleep(600 * time.Millisecond)
	_ = all.Leave(ctx)
	panic("the real cause")
}

func TestRankThatExitsLastGetsTheBlame(t *testing.T) {
	for _, in := range []string{"job", "subgroup"} {
		command(t, "-n", "4", self, "play", "unwind", in).want(2, "rank 2 on localhost exited with status 2", "panic: the real cause")
	}
}

// bystand has rank 2 leave and fail slowly. The others learn of that in some way but a sum.
func bystand(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g, err := job.Join(ctx, library.Config{Listen: loopback})
	if err != nil {
		return err
	}
	culprit, err := g.Peer(ctx, 2)
	if err != nil {
		return err
	}
	if args[0] == "revoked" { // which the job survives
		part, err := g.Dup(ctx)
		if err != nil {
			return err
		} else if g.Rank() == 0 {
			part.Revoke()
		} else if err := part.Barrier(ctx); !errors.Is(err, job.ErrRevoked) {
			return fmt.Errorf("a barrier gave %w", err)
		}
	}
	if err := g.Barrier(ctx); err != nil {
		return err
	}
	if g.Rank() == 2 {
		if args[0] == "reduce" { // the others only send, and are about to leave when it does
			for i := range g.Size() - 1 {
				if _, err := g.Recv(ctx, (3+i)%g.Size(), 0, nil); err != nil {
					return err
				}
			}
		}
		_ = g.Leave(ctx) // the others may be gone by then
		time.Sleep(300 * time.Millisecond)
		panic("the real cause")
	}
	switch args[0] {
	case "peer":
		_, err = culprit.Recv(ctx, 1, nil)
		return err
	case "reduce":
		if err := errors.Join(job.Reduce(ctx, g, job.Sum, 2, []int64{1}), g.Send(ctx, 2, 0, nil)); err != nil {
			return err
		}
		return g.Leave(ctx)
	}
	return g.Barrier(ctx)
}

func TestBlameDoesNotDependOnHowTheOthersFail(t *testing.T) {
	for way, size := range map[string]string{"peer": "4", "revoked": "4", "reduce": "3"} {
		t.Run(way, func(t *testing.T) {
			command(t, "-n", size, self, "play", "bystand", way).want(2, "rank 2 on localhost exited with status 2", "panic: the real cause")
		})
	}
}

// outstay has rank 0 leave and go on running. Rank 1 then fails for a reason of its own.
func outstay([]string) error {
	g, err := job.Join(context.Background(), library.Config{Listen: loopback})
	if err != nil {
		return err
	}
	other, err := g.Peer(context.Background(), 1-g.Rank())
	if err = errors.Join(err, g.Barrier(context.Background())); err != nil {
		return err
	}
	if g.Rank() == 1 {
		<-other.Done()
		return errors.New("its own reason")
	}
	_ = g.Leave(context.Background()) // rank 1 may be gone by then
	time.Sleep(patience)
	return nil
}

func TestRankThatLeftIsNotAwaitedForAFailureThatItDidNotCause(t *testing.T) {
	command(t, "-n", "2", self, "play", "outstay").want(1, "sennit run: rank 1 on localhost exited with status 1\n")
}

func TestRankThatFinishedIsNotBlamed(t *testing.T) {
	l := command(t, "-n", "4", self, "play", "fail", "finish", loopback).want(1, "exited with status 1")
	if strings.Contains(l.stderr.String(), "sennit run: rank 2") {
		t.Errorf("rank 2 exited with 0:\n%v", &l.stderr)
	}
}

func TestTimeoutOutranksFailuresThatWereSurvived(t *testing.T) {
	script := `[ $SENNIT_RANK = 0 ] && kill -9 $$; exec sleep 600`
	command(t, "-n", "2", "--keep-going", "--timeout", "2s", "sh", "-c", script).want(124, "timed out")

	l := command(t, "-n", "2", "--keep-going", "sh", "-c", script).start()
	l.stderr.await(t, "SIGKILL", 1)
	must(t, l.Process.Signal(syscall.SIGTERM))
	l.want(143, "interrupted")
}

// outlive has ranks 1 and 2 die, and the others wait for the launcher's word of that.
func outlive([]string) error {
	g, err := job.Join(context.Background(), library.Config{Listen: loopback})
	if err != nil {
		return err
	}
	if g.Rank() == 1 || g.Rank() == 2 {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	<-recovery.Of(g.Node()).Launcher.Exited(1)
	<-recovery.Of(g.Node()).Launcher.Exited(2)
	_, err = fmt.Println("both gone")
	return err
}

func TestExitsAreToldToOtherHosts(t *testing.T) {
	remote(t, "--keep-going", "--host", "localhost,a:2,b", self, "play", "outlive").
		want(137, "rank 1 on a", "rank 2 on a").prints(slices.Repeat([]string{"both gone"}, 2)...)
}
