//go:build system

package jobs

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

var runs = flag.Int("runs", 3, "how many times to run the job of 32 ranks")

func TestThirtyTwoRanksWithThreeInterfaces(t *testing.T) {
	lab := netlab.Test(t)
	switches := []*netlab.Switch{lab.Switch(), lab.Switch(), lab.Switch()}
	var hosts []*netlab.Host
	for i := range 4 {
		host := lab.Host(fmt.Sprint("h", i))
		for subnet, s := range switches {
			s.Plug(host.Port(fmt.Sprint("eth", subnet), fmt.Sprintf("10.%d.0.%d/24", subnet, i+1)))
		}
		hosts = append(hosts, host)
	}
	onHosts := func(number int, cmd *exec.Cmd) (*os.Process, func() error) {
		p := hosts[number%len(hosts)].Start(cmd)
		return p.Process, p.Wait
	}
	for run := 0; run < *runs && !t.Failed(); run++ {
		t.Run(fmt.Sprint(run), func(t *testing.T) { succeed(t, launch(t, "crowd", 32, onHosts, "SENNIT_ROOT=10.0.0.1")) })
	}
}

func TestTwoHundredAndFiftySixRanks(t *testing.T) {
	succeed(t, launch(t, "ring", 256, here))
}

// twoHosts gives a way to start the first so many ranks on one host, and the rest on the other.
func twoHosts(t *testing.T, first int) (hosts [2]*netlab.Host, start func(int, *exec.Cmd) (*os.Process, func() error)) {
	lab := netlab.Test(t)
	hosts = [2]*netlab.Host{lab.Host("a"), lab.Host("b")}
	lab.Join(hosts[0].Port("eth0", "10.0.0.1/24"), hosts[1].Port("eth0", "10.0.0.2/24"))
	return hosts, func(number int, cmd *exec.Cmd) (*os.Process, func() error) {
		p := hosts[min(number/first, 1)].Start(cmd)
		return p.Process, p.Wait
	}
}

// With LostAfter at an hour, only proof can end the waits.
func TestEveryRankOfAHostIsKilled(t *testing.T) {
	_, start := twoHosts(t, 10)
	ranks := launch(t, "bereft", 20, start, "SENNIT_ROOT=10.0.0.1", "SENNIT_LOST_AFTER=1h")
	for _, r := range ranks {
		r.await(t, "running")
	}
	began := time.Now()
	for _, r := range ranks[10:] {
		if err := r.Kill(); err != nil {
			t.Fatal(err)
		}
	}
	succeed(t, ranks[:10])
	t.Logf("the survivors had shrunk and exited %v after the kill", time.Since(began))
}

// The firewall goes once the majority has exited.
func TestAFirewallMakesOneGroup(t *testing.T) {
	hosts, start := twoHosts(t, 5)
	ranks := launch(t, "steps", 8, start, "SENNIT_ROOT=10.0.0.1", "SENNIT_LOST_AFTER=3s")
	for _, r := range ranks {
		r.await(t, "running")
	}
	for _, host := range hosts {
		host.Nft(`table inet f { chain in { type filter hook input priority 0; iif eth0 meta l4proto tcp tcp flags & rst == 0 reject with tcp reset; }; }`)
	}
	succeed(t, ranks[:5])
	for _, host := range hosts {
		host.Nft("flush ruleset")
	}
	for _, r := range ranks[:5] {
		r.await(t, "finished in [0 1 2 3 4]")
	}
	for _, r := range ranks[5:] {
		r.await(t, "no majority")
	}
}
