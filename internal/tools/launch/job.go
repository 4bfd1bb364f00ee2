package launch

import (
	"context"
	"crypto/rand"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/boot/wireup"
	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/topology"
	"github.com/sennit-go/sennit/internal/wire/address"
)

// DefaultGrace is how long ranks have between SIGTERM and SIGKILL, unless the user says.
const DefaultGrace = 10 * time.Second

// A Job is what to run, and where.
type Job struct {
	Programs []Program // each has the ranks that follow those of the one before
	Hosts    []hostfile.Host
	Here     string // one more name of this host

	Mapping hostfile.Mapping
	Unit    topology.Level // what Mapping.Per counts
	Binding topology.Binding
	// CPUsPerRank, if it is not 0, bounds the OMP_NUM_THREADS that ranks get.
	CPUsPerRank int
	ShowCPUs    bool // print each rank's host and CPUs

	// Env has NAME=VALUE entries for every rank. Ranks on this host also inherit the launcher's
	// environment. The others get its SENNIT_ settings, or with ExportAll all that is not about this host.
	Env       []string
	ExportAll bool
	SearchDir bool // a program that is not on the PATH is looked for in its directory

	KeepGoing bool
	Label     bool
	Timeout   time.Duration // 0 for none
	Grace     time.Duration

	SSH          []string // the command, and the user's options
	RemoteSennit string   // empty for this binary's path, and then the remote PATH

	Stdin, Stdout, Stderr *os.File
	// Clean makes text from outside, such as ssh's, fit for a terminal.
	Clean func(string) string
}

// A Program is what some of a job's ranks run.
type Program struct {
	Args []string // its name first
	// Size is 0 for one rank a slot, which needs hosts that no other program shares.
	Size  int
	Hosts []hostfile.Host // nil for those of the job
	Env   []string        // over Job.Env
	// Dir is where its ranks start. If it is empty they start in the launcher's directory, or, on a
	// host that has none of that name, where ssh leaves them.
	Dir string
}

// A meeting is the rendezvous that the launcher serves for ranks that call job.Join.
type meeting struct {
	root   string
	env    []string // what leads a rank to it
	cancel context.CancelCauseFunc
	close  func()
}

func openMeeting(size int, allLocal bool) (*meeting, error) {
	config := sennit.Config{Listen: ":0", Progress: "block"}
	// Ranks that may not use the loopback could not come to it. New reports a bad list.
	allowed, _ := address.ParseFilter(os.Getenv("SENNIT_INTERFACES"))
	if allLocal && allowed.Allows(address.Local{Interface: "lo", IP: netip.MustParseAddr("127.0.0.1")}) {
		config.Listen = "127.0.0.1:0"
	}
	id := rand.Text()
	m := &meeting{env: []string{"SENNIT_JOB=" + id, "SENNIT_SIZE=" + strconv.Itoa(size)}}
	if os.Getenv("SENNIT_SECRET") == "" && !strings.EqualFold(strings.TrimSpace(os.Getenv("SENNIT_AUTH")), "none") {
		config.Secret = rand.Text() + rand.Text()
		m.env = append(m.env, "SENNIT_SECRET="+config.Secret)
	}
	node, err := sennit.New(config)
	if err != nil {
		return nil, err
	}
	m.root = node.Addr()
	m.env = append(m.env, "SENNIT_ROOT="+m.root)

	ctx, cancel := context.WithCancelCause(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = wireup.Serve(ctx, node, id, size) // the ranks that it fails are told, and say so
	}()
	m.cancel = cancel
	m.close = func() {
		cancel(nil)
		_ = node.Close(ctx) // no rank is left to wait for
		<-served
	}
	return m, nil
}

// task gives a host its share of the job.
func (l *launcher) task(h *host) *task {
	j := &l.job
	t := &task{
		Seats: h.seats, Size: l.size, Root: l.meeting.root, Grace: j.Grace, SearchDir: j.SearchDir,
		Binding: j.Binding, ShowCPUs: j.ShowCPUs, CPUsPerRank: j.CPUsPerRank,
		InputPassed: l.passesInput(h), Prompts: l.size == 1 || isTerminal(j.Stdin) && isTerminal(j.Stdout),
	}
	var exported []string
	if !h.local {
		exported = slices.DeleteFunc(os.Environ(), func(entry string) bool { return !j.exports(entry) })
	}
	for _, p := range j.Programs {
		c := command{Args: p.Args, Env: slices.Concat(exported, j.Env, p.Env, l.meeting.env), Dir: p.Dir}
		if !h.local {
			c.Base, _ = os.Getwd() // with none, the ranks stay where ssh leaves them
		}
		t.Programs = append(t.Programs, c)
	}
	return t
}

// ofThisHost matches the variables that describe one host or one login.
var ofThisHost = regexp.MustCompile(`^(SENNIT_ADVERTISE|HOST|HOSTNAME|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|_|TMP|TMPDIR|` +
	`DISPLAY|XAUTHORITY|KRB5CCNAME|DBUS_\w+|SSH_\w+|XDG_(RUNTIME|SESSION)_\w+|SLURMD_NODENAME|SLURM_(NODEID|PROCID|LOCALID|TASK_PID))=`)

// exports says whether an entry of the launcher's environment goes to other hosts.
func (j *Job) exports(entry string) bool {
	return (j.ExportAll || strings.HasPrefix(entry, "SENNIT_") || strings.HasPrefix(entry, threadsVariable+"=")) && !ofThisHost.MatchString(entry)
}
