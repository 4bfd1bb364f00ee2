//go:build system

package launchers

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
	"github.com/sennit-go/sennit/internal/testing/testkit"
)

func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != rankFlag {
		os.Exit(m.Run())
	}
	if err := runRank(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A cluster is hosts on two networks. Their names lead to the first.
type cluster struct {
	hosts []*netlab.Host
	dir   string
	env   []string
}

func newCluster(t *testing.T, names ...string) *cluster {
	// Not t.TempDir: the paths of sockets must be short, and munged wants others to reach its own.
	dir, err := os.MkdirTemp("", "launchers")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	c := &cluster{dir: dir, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "SENNIT_SECRET=" + rand.Text() + rand.Text()}}

	lab := netlab.Test(t)
	slow, fast := lab.Switch(), lab.Switch()
	for i, name := range names {
		h := lab.Host(name)
		slow.Plug(h.Port("eth0", fmt.Sprintf("10.1.0.%d/24", i+1)))
		fast.Plug(h.Port("ib0", fmt.Sprintf("10.2.0.%d/24", i+1)))
		// As on Debian, a host's own name gives a loopback address there.
		table := "127.0.0.1 localhost\n127.0.1.1 " + name + "\n"
		for j, other := range names {
			service, _, _ := strings.Cut(other, "-")
			if j != i {
				table += fmt.Sprintf("10.1.0.%d %s %[2]s.%s\n", j+1, other, service)
			}
		}
		h.Run("mount", "--bind", c.write(t, "hosts-"+name, table, 0o644), "/etc/hosts")
		c.hosts = append(c.hosts, h)
	}
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *cluster) write(t *testing.T, name, text string, mode os.FileMode) string {
	path := filepath.Join(c.dir, name)
	must(t, os.WriteFile(path, []byte(text), mode))
	return path
}

// tool gives the path of a program that .ci/install-launchers installs.
func tool(t *testing.T, pkg, name string) string {
	dir := os.Getenv("TOOLS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		must(t, err)
		dir = filepath.Join(cache, "sennit-tools")
	}
	path := filepath.Join(dir, pkg, "bin", name)
	testkit.NeedPrograms(t, path)
	return path
}

// A run is a command that has been started.
type run struct {
	*netlab.Process
	stdout, stderr bytes.Buffer
}

// launch runs the rank program, behind some variables and a launcher's command line.
func (c *cluster) launch(t *testing.T, host int, role string, words ...string) *run {
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "env", slices.Concat(words, []string{self, rankFlag, role})...)
	r := new(run)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.env, c.dir, &r.stdout, &r.stderr, 10*time.Second
	r.Process = c.hosts[host].Start(cmd)
	return r
}

// wantJob checks that the runs were one quiet job, whose ranks were on these hosts.
func wantJob(t *testing.T, placement string, runs ...*run) {
	t.Helper()
	var got, want []string
	for _, r := range runs {
		if err := r.Wait(); err != nil || r.stderr.Len() > 0 {
			t.Errorf("ended with %v, and said:\n%s", err, &r.stderr)
		}
		got = slices.AppendSeq(got, strings.Lines(r.stdout.String()))
	}
	hosts := strings.Fields(placement)
	for rank, host := range hosts {
		want = append(want, fmt.Sprintf("%d/%d %d %s\n", rank, len(hosts), len(hosts)*(len(hosts)+1)/2, host))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantFailure(t *testing.T, text string, runs ...*run) {
	t.Helper()
	for _, r := range runs {
		if err := r.Wait(); err == nil || !strings.Contains(r.stderr.String(), text) {
			t.Errorf("ended with %v, and did not say %q:\n%s", err, text, &r.stderr)
		}
	}
}

// startSlurm makes the hosts cn1 and cn2 a Slurm cluster. Its daemons end with the hosts.
func startSlurm(t *testing.T) *cluster {
	testkit.NeedPrograms(t, "munged", "slurmctld", "slurmd", "srun", "salloc", "sinfo")
	c := newCluster(t, "cn1", "cn2")
	conf := strings.ReplaceAll(`ClusterName=test
SlurmctldHost=cn1(10.1.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR
SlurmdSpoolDir=DIR/spool-%n
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=cn[1-2] NodeAddr=10.1.0.[1-2] CPUs=16
PartitionName=all Nodes=ALL Default=YES State=UP
`, "DIR", c.dir)
	c.env = append(c.env, "SLURM_CONF="+c.write(t, "slurm.conf", conf, 0o644))
	// The hosts have no cgroups. This plugin, unlike the default, needs none until they are used.
	c.write(t, "cgroup.conf", "CgroupPlugin=cgroup/v1\n", 0o644)
	log, err := os.Create(filepath.Join(c.dir, "log"))
	must(t, err)
	defer func() { must(t, log.Close()) }()
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = c.env, c.dir, log, log
		return cmd
	}
	await := func(what string, ready func() bool) {
		for deadline := time.Now().Add(patience); !ready(); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				said, _ := os.ReadFile(log.Name())
				t.Fatalf("%s did not start:\n%s", what, said)
			}
		}
	}

	socket := filepath.Join(c.dir, "munge.sock")
	c.hosts[0].Start(command("munged", "--foreground", "--force", "--socket="+socket, "--pid-file="+c.dir+"/munged.pid",
		"--seed-file="+c.dir+"/seed", "--key-file="+c.write(t, "key", rand.Text()+rand.Text(), 0o600)))
	await("munged", func() bool { _, err := os.Stat(socket); return err == nil })
	c.hosts[0].Start(command("slurmctld", "-D"))
	for _, h := range c.hosts {
		must(t, os.Mkdir(filepath.Join(c.dir, "spool-"+h.Name), 0o755))
		h.Start(command("slurmd", "-D"))
	}
	await("Slurm", func() bool {
		states, _ := c.hosts[0].Output(command("sinfo", "--noheader", "--format=%D %t"))
		return states == "2 idle\n"
	})
	return c
}
