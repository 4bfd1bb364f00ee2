//go:build system

package mpi

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

func processes(t *testing.T) string {
	return compile(t, ours(t, "bin/mpicc"), "processes", "testdata/processes/*.c")
}

const killedStatus = 128 + int(syscall.SIGKILL)

func TestProcesses(t *testing.T) {
	for _, c := range []struct {
		name, flag    string
		ranks, status int
		survivors     int
		says          []string
	}{
		{"communicators", "--bind-to=hwthread", 5, 0, 0, nil},
		{"sessions", "", 3, 0, 0, nil},
		{"session_death", "", 3, 0, 0, nil},
		{"freed_requests", "", 2, 0, 0, nil},
		{"freed_receive_of_the_dead", "--with-ft=ulfm", 3, killedStatus, 2, []string{"rank 1"}},
		{"revoked_world", "", 12, 0, 0, nil},
		{"ports", "", 4, 0, 0, nil},
		{"spawning", "", 2, 0, 0, []string{`cannot run "./absent"`}},
		{"recovery", "--keep-going", 5, killedStatus, 4, []string{"rank 1"}},
		{"pending", "--with-ft=ulfm", 3, killedStatus, 2, []string{"rank 1"}},
		{"dead_leader", "--keep-going", 3, killedStatus, 2, []string{"rank 1"}},
		{"dead_child", "--keep-going", 2, killedStatus, 4, []string{"a job that was spawned"}},
		{"independent_child", "", 2, 6, 2, []string{"MPI_Abort", "a job that was spawned"}},
		{"dead_sibling", "", 1, killedStatus, 3, []string{"a job that was spawned"}},
	} {
		for _, transports := range []string{"shm,tcp", "tcp"} {
			t.Run(c.name+"/"+transports, func(t *testing.T) {
				words := append(strings.Fields(c.flag), "-x", "SENNIT_TRANSPORTS="+transports, processes(t), c.name)
				r := newHost(t).sennit(c.ranks, words...)
				if got := r.want(c.status, c.says...); got != strings.Repeat("survived\n", c.survivors) {
					t.Fatalf("want %d survivors:\n%s%s", c.survivors, got, &r.stderr)
				}
			})
		}
	}
}

// A PMI launcher fails a job whose rank exits with no goodbye.
func TestSessionsLeaveAtExit(t *testing.T) {
	newHost(t).hydra(ours(t, "lib"), 2, processes(t), "session_beside_init").want(0)
}

func TestADeadLauncherRaisesNoSignal(t *testing.T) {
	newHost(t).start(processes(t), "broken_pmi").want(16, "the launcher has hung up")
	equal(t, newHost(t).sennit(1, processes(t), "broken_supervisor").want(9, "status 9"), "survived\n")
}

func TestSpawnedJobsEnd(t *testing.T) {
	for _, c := range []struct {
		how, prints string // with "?", it depends on who ends the children first
		alone       bool
		status      int
		says        []string
	}{
		{"child lingers", "late\n", false, 0, nil},
		{"child lingers", "late\n", true, 0, nil},
		{"child fails", "?", false, 5, []string{"a job that was spawned"}},
		{"child aborts", "?", true, 6, []string{"MPI_Abort"}},
		{"child aborts", "?", false, 6, []string{"MPI_Abort"}},
		{"parent aborts", "stopped\n", true, 7, []string{"MPI_Abort"}},
	} {
		t.Run(c.how, func(t *testing.T) {
			h, words := newHost(t), []string{processes(t), "spawn_then", c.how}
			t.Parallel()
			var r *run
			if c.alone { // and with the secret in a file
				r = h.start(append([]string{"SENNIT_SECRET="}, words...)...)
			} else {
				r = h.sennit(2, words...)
			}
			if got := r.want(c.status, c.says...); got != c.prints && c.prints != "?" {
				t.Fatalf("it printed %q", got)
			}
		})
	}
}

func TestSpawningUnderAnotherLauncher(t *testing.T) {
	newHost(t).hydra(ours(t, "lib"), 2, processes(t), "spawning").want(0, `cannot run "./absent"`)
}

// The stand-in for ssh only changes the host's name.
func TestChildrenTakeTheFreeSlots(t *testing.T) {
	lab := netlab.Test(t)
	h := host{lab.Host("alpha"), t, t.TempDir()}
	lab.Join(h.Port("eth0", "10.0.0.1/24"), h.Port("eth1"))
	script := `#!/bin/sh
shift $(($# - 2))
exec unshare --uts sh -c 'hostname "$0" && exec sh -c "$1"' "$@"
`
	must(t, os.WriteFile(filepath.Join(h.dir, "ssh"), []byte(script), 0o700))
	equal(t, h.sennit(1, "--ssh", filepath.Join(h.dir, "ssh"), "--host", "localhost:2,beta:2", processes(t), "placement").want(0), "alpha\nbeta\nbeta\n")
}

func TestSeparateJobsConnect(t *testing.T) {
	lab, dir := netlab.Test(t), t.TempDir()
	h, other := host{lab.Host("alpha"), t, dir}, host{lab.Host("beta"), t, dir}
	lab.Join(h.Port("eth0", "10.0.0.1/24"), other.Port("eth0", "10.0.0.2/24"))
	names, anywhere, published := "SENNIT_NAMES="+dir, "SENNIT_INTERFACES=*", filepath.Join(dir, "published")
	must(t, syscall.Mkfifo(published, 0o600))
	server := h.sennit(2, "-x", names, "-x", anywhere, processes(t), "server", published)
	go func() { // or the read would never end if the server failed first
		_ = server.Wait()
		if fifo, err := os.OpenFile(published, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = fifo.Close()
		}
	}()
	read(t, published)
	h.start(names, "SENNIT_SECRET="+rand.Text(), processes(t), "client").want(43, "need the same SENNIT_SECRET")
	other.sennit(3, "-x", names, "-x", anywhere, processes(t), "client").want(0)
	server.want(0)
}
