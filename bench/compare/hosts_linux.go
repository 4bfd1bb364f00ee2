package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const (
	answerLimit = time.Minute

	// Two hosts are named by their addresses, so that they need no resolver.
	nearHost, farHost = "10.0.0.1", "10.0.0.2"

	// Each host has a scratch directory of its own, which ends with it. UCX tells hosts by their boot IDs.
	scratch   = "/dev/shm"
	setUpHost = `mount -t tmpfs tmpfs /dev/shm && cd /proc/sys/kernel/random &&
		cat uuid >/dev/shm/boot_id && mount --bind /dev/shm/boot_id boot_id`

	// The agent stands in for ssh. It passes its command and then its input through a pipe, to a shell on
	// the far host, which has the near host's directory as descriptor 3.
	agentScript = `#!/bin/sh
		until [ "$1" = ` + farHost + ` ]; do shift; done; shift
		exec 3<&0
		{ printf '%s\n' "$*"; cat <&3; } >"$0.in" &
		exec cat "$0.out"`
	farShell = `exec </proc/self/fd/3/agent.in >/proc/self/fd/3/agent.out 3<&-; read -r command; eval "$command"`
)

// An arena is the hosts of a heat. All that runs on them, and all their files, end with them.
type arena struct {
	setting
	ctx      context.Context // ends when any contender does
	fail     context.CancelCauseFunc
	log      io.Writer
	hosts    []*netlab.Host
	counters []*os.File // of the bytes that the first host has sent and received: to itself, if it is alone
	cleanups []func()
}

// Helper is part of [netlab.Reporter].
func (a *arena) Helper() {}

// Cleanup is part of [netlab.Reporter].
func (a *arena) Cleanup(f func()) { a.cleanups = append(a.cleanups, f) }

// Fatalf ends the heat.
func (a *arena) Fatalf(format string, args ...any) {
	a.fail(fmt.Errorf(format, args...))
	runtime.Goexit()
}

func (a *arena) check(err error) {
	if err != nil {
		a.Fatalf("%w", err)
	}
}

// Write logs the contenders' output, except their complaints at being ended.
func (a *arena) Write(text []byte) (int, error) {
	if a.ctx.Err() != nil {
		return len(text), nil
	}
	return a.log.Write(text)
}

// withContenders calls use while a job of each library is running, on hosts that it makes.
func withContenders(ctx context.Context, launch launcher, s setting, log io.Writer, use func([]contender) error) error {
	a := &arena{setting: s, log: log}
	a.ctx, a.fail = context.WithCancelCause(ctx)
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- cmp.Or(err, context.Cause(a.ctx)) }()
		a.makeHosts()
		var contenders []contender
		for _, library := range libraries {
			contenders = append(contenders, a.start(library, launch))
		}
		err = use(contenders)
	}()
	err := <-done
	a.fail(nil)
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	return err
}

func (a *arena) makeHosts() {
	lab, device := netlab.New(a), "lo"
	if a.Hosts == 1 {
		a.hosts = []*netlab.Host{lab.Host("localhost")}
	} else {
		a.hosts = []*netlab.Host{lab.Host(nearHost), lab.Host(farHost)}
		lab.Join(a.hosts[0].Port("eth0", nearHost+"/24"), a.hosts[1].Port("eth0", farHost+"/24"))
		device = "eth0"
	}
	for _, way := range []string{"tx", "rx"} {
		a.counters = append(a.counters, a.open(a.hosts[0], "/sys/class/net/"+device+"/statistics/"+way+"_bytes", os.O_RDONLY))
	}
	for _, host := range a.hosts {
		host.Run("sh", "-c", setUpHost)
	}
}

func (a *arena) open(host *netlab.Host, path string, flag int) (file *os.File) {
	a.check(host.Do(func() (err error) {
		file, err = os.OpenFile(path, flag, 0)
		return err
	}))
	context.AfterFunc(a.ctx, func() { _ = file.Close() }) // which also ends a wait for an answer
	return file
}

func (a *arena) pipe(host *netlab.Host, path string) *os.File {
	a.check(host.Do(func() error { return syscall.Mkfifo(path, 0o600) }))
	return a.open(host, path, os.O_RDWR)
}

// run starts a program with every library's default settings, out of the reach of Ctrl-C.
func (a *arena) run(host *netlab.Host, cmd *exec.Cmd) *netlab.Process {
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		prefix, _, _ := strings.Cut(entry, "_")
		return slices.Contains([]string{"SENNIT", "UCX", "OMPI", "PRTE", "PMIX", "SLURM", "PBS", "LSB"}, prefix)
	}), "TMPDIR="+scratch)
	cmd.Stderr, cmd.SysProcAttr = a, &syscall.SysProcAttr{Setpgid: true}
	return host.Start(cmd)
}

func (a *arena) start(library string, launch launcher) contender {
	near, far := a.hosts[0], a.hosts[a.Hosts-1]
	dir := scratch + "/" + strings.ReplaceAll(library, " ", "")
	agent, nearRanks := dir+"/agent", (a.Ranks+1)/2
	var orders, answers []*os.File
	for _, host := range a.hosts {
		// Open MPI looks for the agent on every host.
		host.Run("sh", "-c", `mkdir "$0" && printf %s "$2" >"$1" && chmod +x "$1"`, dir, agent, agentScript)
		answers = append(answers, a.pipe(host, dir+"/answer"))
	}
	for rank := range a.Ranks {
		orders = append(orders, a.pipe(a.hosts[rank/nearRanks%a.Hosts], dir+"/"+strconv.Itoa(rank)))
	}
	if far != near {
		shell := exec.Command("sh", "-c", farShell)
		shell.ExtraFiles = []*os.File{a.open(near, dir, os.O_RDONLY)}
		near.Run("mkfifo", agent+".in", agent+".out")
		a.run(far, shell)
	}
	argv := launch(library, a.setting, fmt.Sprintf("%s:%d,%s:%d", nearHost, nearRanks, farHost, a.Ranks-nearRanks), agent)
	cmd := exec.Command(argv[0], append(argv[1:], dir)...)
	cmd.Stdout, cmd.WaitDelay = a, time.Second // ranks that outlive it hold its output open
	job := a.run(near, cmd)
	go func() {
		a.fail(fmt.Errorf("the job of %s ended: %w", library, cmp.Or(job.Wait(), errors.New("exit status 0"))))
	}()

	return func(r row, warmup, steps int) (t turn, err error) {
		before := a.crossed()
		for _, pipe := range orders {
			_, err := fmt.Fprintln(pipe, r.Work, r.Bytes, r.buffer(a.Ranks), r.window(), warmup, steps)
			a.check(err)
		}
		a.check(answers[0].SetReadDeadline(time.Now().Add(answerLimit)))
		if _, err := fmt.Fscanln(answers[0], &t.seconds); err != nil {
			return t, cmp.Or(context.Cause(a.ctx), fmt.Errorf("waiting up to %v for an answer: %w", answerLimit, err))
		}
		for way, after := range a.crossed() {
			t.crossed[way] = after - before[way]
		}
		return t, nil
	}
}

func (a *arena) crossed() (bytes [2]float64) {
	for way, counter := range a.counters {
		_, err := fmt.Fscan(io.NewSectionReader(counter, 0, 32), &bytes[way])
		a.check(err)
	}
	return bytes
}
