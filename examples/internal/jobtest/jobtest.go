// Package jobtest runs an example's test binary as a job, under the launcher of "sennit run".
package jobtest

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/tools/hostfile"
	"github.com/sennit-go/sennit/internal/tools/launch"
)

const sizeVariable = "TEST_AS_JOB"

// Main is the body of TestMain. The binary is the launcher, its supervisor and each rank in turn.
func Main(m *testing.M, main func()) {
	size, err := strconv.Atoi(os.Getenv(sizeVariable))
	switch {
	case err != nil:
		os.Exit(m.Run())
	case os.Getenv("SENNIT_RANK") != "":
		main()
	case len(os.Args) > 1 && os.Args[1] == launch.SupervisorCommand:
		if err := launch.Supervise(context.Background()); err != nil {
			log.Fatal(err)
		}
	default:
		os.Exit(launch.Run(context.Background(), launch.Job{
			Programs: []launch.Program{{Args: os.Args, Size: size}}, KeepGoing: true, Grace: launch.DefaultGrace,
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

// Run runs the example on this host, as with --keep-going. Empty transports are the default ones.
func Run(t *testing.T, ranks int, transports string, args ...string) Outcome {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = []string{sizeVariable + "=" + strconv.Itoa(ranks), "SENNIT_TRANSPORTS=" + transports, "HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
