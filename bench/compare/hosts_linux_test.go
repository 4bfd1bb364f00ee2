//go:build system

package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sennit-go/sennit/internal/testing/testkit"
)

type sharedLog struct {
	sync.Mutex
	strings.Builder
}

func (l *sharedLog) Write(text []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.Builder.Write(text)
}

// survivors gives the command lines of the processes that run a program in dir.
func survivors(dir string) (commands []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), dir) {
			commands = append(commands, string(command))
		}
	}
	return commands
}

func TestRealContenders(t *testing.T) {
	testkit.NeedRoot(t)
	cache, _ := os.UserCacheDir()
	// The Open MPI that .ci/install-launchers installs comes with UCX.
	installed, peers := cmp.Or(os.Getenv("TOOLS"), cache+"/sennit-tools")+"/openmpi", t.TempDir()
	testkit.NeedPrograms(t, installed+"/bin/mpirun", installed+"/bin/ucx_info")
	if err := os.Symlink(installed, peers+"/ompi"); err != nil {
		t.Fatal(err)
	}
	built, err := build(t.Context(), peers, t.TempDir(), false, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	run := func(ctx context.Context, t *testing.T, launch launcher, s setting, use func([]contender) error) (string, error) {
		var log sharedLog
		err := withContenders(ctx, launch, s, &log, use)
		if left := survivors(built.dir); left != nil {
			t.Errorf("these still run: %q", left)
		}
		return log.String(), err
	}

	t.Run("every work passes its check", func(t *testing.T) {
		for _, s := range []setting{{Transport: "tcp", Ranks: 2, Hosts: 1}, {Transport: "shm", Ranks: 3, Hosts: 2}} {
			log, err := run(t.Context(), t, built.command, s, func(contenders []contender) (err error) {
				for _, work := range works {
					for _, c := range contenders {
						if r := (row{work, 4104}); !r.oneSided() && err == nil {
							if why, _ := r.unfit(s); why == "" {
								_, err = c(r, 1, 2)
							}
						}
					}
				}
				return err
			})
			if err != nil {
				t.Errorf("%v: %v\n%s", s, err, log)
			}
		}
	})

	// A library may reach a window on its own host by loads and stores, whatever transport it is given.
	t.Run("one-sided works pass their checks over the transport that is named", func(t *testing.T) {
		const steps = 200
		for _, s := range []setting{{Transport: "shm", Hosts: 1}, {Transport: "tcp", Hosts: 1}, {Transport: "shm", Hosts: 2}} {
			s.Ranks, s.OneSided = 2, true
			log, err := run(t.Context(), t, built.command, s, func(contenders []contender) error {
				for _, r := range []row{{"put", 8}, {"get", 8}, {"fetchadd", 8}, {"put", 300001}, {"get", 300001}, {"get", 1}} {
					for i, c := range contenders {
						if _, err := c(r, 1, 2); err != nil { // which pays for the connections
							return err
						}
						turn, err := c(r, 0, steps)
						if err != nil {
							return err
						}
						// Over TCP, a step sends at least its data and the headers of one packet.
						each := max(turn.crossed[0], turn.crossed[1]) / steps
						t.Logf("%v, %v: %s moved %.0f bytes a step", s, r, libraries[i], each)
						if s.twoOverTCP() && each < float64(r.Bytes+40) || !s.twoOverTCP() && each >= 40 {
							t.Errorf("%v, %v: %s took the wrong transport", s, r, libraries[i])
						}
					}
				}
				return nil
			})
			if err != nil {
				t.Errorf("%v: %v\n%s", s, err, log)
			}
		}
	})

	// In a ring of four ranks, one message of the four leaves each host.
	t.Run("only the traffic between hosts crosses", func(t *testing.T) {
		log, err := run(t.Context(), t, built.command, setting{Transport: "shm", Ranks: 4, Hosts: 2}, func(contenders []contender) error {
			for i, c := range contenders {
				turn, err := c(row{"halo", 1 << 20}, 0, 16)
				if err != nil {
					return err
				} else if min(turn.crossed[0], turn.crossed[1]) < 16<<20 || max(turn.crossed[0], turn.crossed[1]) >= 32<<20 {
					t.Errorf("%s moved %.0f bytes in 16 steps of 1 MiB", libraries[i], turn.crossed)
				}
			}
			return nil
		})
		if err != nil {
			t.Errorf("%v\n%s", err, log)
		}
	})

	// With no steps, there is no result. A barrier's check takes a step of its own.
	t.Run("a wrong result ends the heat", func(t *testing.T) {
		for i := range libraries {
			alone := func(library string, s setting, slots, agent string) []string {
				if library != libraries[i] {
					return []string{"sh", "-c", "exec sleep infinity"}
				}
				return built.command(library, s, slots, agent)
			}
			for _, work := range works {
				r := row{work, 64}
				if work == "barrier" || libraries[i] == "UCX" && !r.oneSided() { // for those, it runs Open MPI's program
					continue
				} else if work == "fetchadd" {
					r.Bytes = 8
				}
				s := setting{Transport: "shm", Ranks: 2, Hosts: 1, OneSided: r.oneSided()}
				if work == "broadcast" { // only the far host's rank fails
					s.Hosts = 2
				}
				log, err := run(t.Context(), t, alone, s, func(contenders []contender) error {
					_, err := contenders[i](r, 0, 0)
					return err
				})
				if err == nil || !strings.Contains(err.Error(), "the job of "+libraries[i]+" ended") || !strings.Contains(log, "wrong result from "+work) {
					t.Errorf("%s in %s gave %v\n%s", work, libraries[i], err, log)
				}
			}
		}
	})

	t.Run("an interruption ends a turn", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		log, err := run(ctx, t, built.command, setting{Transport: "shm", Ranks: 2, Hosts: 2}, func(contenders []contender) error {
			if _, err := contenders[0](row{"halo", 8}, 0, 1); err != nil {
				return err
			}
			go interrupt()
			_, err := contenders[0](row{"halo", 8}, 0, 1<<30)
			return err
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v\n%s", err, log)
		}
	})
}
