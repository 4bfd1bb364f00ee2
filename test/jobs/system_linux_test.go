//go:build system

package jobs

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/sennit-go/sennit/internal/netlab"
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
