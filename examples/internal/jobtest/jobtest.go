// Package jobtest runs an example's test binary as a job, under the launcher of "sennit run".
package jobtest

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

const sizeVariable, respawnVariable = "TEST_AS_JOB", "TEST_RESPAWN"

// Main is the body of TestMain. The binary is the launcher, its supervisor and each rank in turn.
func Main(m *testing.M, main func()) {
	size, err := strconv.Atoi(os.Getenv(sizeVariable))
	switch {
	case err != nil:
		os.Exit(m.Run())
	case os.Getenv("SENNIT_RANK") != "" || os.Getenv("SENNIT_DOOR") != "":
		main()
	case len(os.Args) > 1 && os.Args[1] == launch.SupervisorCommand:
		if err := launch.Supervise(context.Background()); err != nil {
			log.Fatal(err)
		}
	default:
		respawn, _ := strconv.Atoi(os.Getenv(respawnVariable)) // Job.Run has set it
		os.Exit(launch.Run(context.Background(), launch.Job{
			Programs: []launch.Program{{Args: os.Args, Size: size}}, KeepGoing: true, Respawn: respawn, Grace: launch.DefaultGrace,
			Hosts: []hostfile.Host{{Login: hostfile.Login{Name: "localhost"}, Slots: size}},
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		}))
	}
}

// Outcome is what a job printed, and the launcher's exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// A Job is a run of the example on this host, as with --keep-going.
type Job struct {
	Ranks, Respawn int
	Transports     string   // empty for the default ones
	Env, Args      []string // with SENNIT_DOOR in Env, the job is one newcomer and no launcher
}

// Run runs a job in which no rank is replaced.
func Run(t *testing.T, ranks int, transports string, args ...string) Outcome {
	t.Helper()
	return Job{Ranks: ranks, Transports: transports, Args: args}.Run(t)
}

// Run waits for the job to end.
func (j Job) Run(t testing.TB) Outcome {
	t.Helper()
	return <-j.Start(t)
}

// Start runs the job in the background, until the end of the test at most.
func (j Job) Start(t testing.TB) <-chan Outcome {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, j.Args...)
	cmd.Env = append([]string{
		sizeVariable + "=" + strconv.Itoa(j.Ranks), respawnVariable + "=" + strconv.Itoa(j.Respawn),
		"SENNIT_TRANSPORTS=" + j.Transports, "HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0",
	}, j.Env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	outcome, ended := make(chan Outcome, 1), make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // the status says it
		outcome <- Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}()
	t.Cleanup(func() { <-ended })
	return outcome
}
