package mesh

import (
	"fmt"
	"math"
	"net/netip"
	"testing"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/testing/golden"
)

func TestGoldenMessages(t *testing.T) {
	pinned := golden.Open(t, "messages")
	self := about{
		Candidates: []string{"192.0.2.1:7000", "[2001:db8::1]:7000"},
		Process:    process.Identity{Host: "boot", PID: 42, Start: "1234"},
	}
	pinned.WantJSON("least request", request{Mine: 1})
	pinned.WantJSON("full request", request{
		Mine: 1, Yours: math.MaxUint64, Kind: kindProbe, Port: 40000, Generation: 3, NoShm: "another host", About: self,
		From: netip.MustParseAddr("192.0.2.1"), To: netip.MustParseAddr("2001:db8::2"),
	})
	pinned.WantJSON("least verdict", verdict{Status: statusOK})
	pinned.WantJSON("full verdict", verdict{Status: statusClosed, Reason: "why", Mine: 2, Generation: 3, Received: 4, At: netip.MustParseAddrPort("192.0.2.1:7000"), About: self})
	pinned.WantJSON("request with an offer", request{Mine: 1, About: about{Links: map[string][]byte{"rdma": {1, 2, 3}}}})
	pinned.WantJSON("request with no offers", request{Mine: 1, About: about{Links: offers(nil).texts()}})
	pinned.Want("statuses", fmt.Sprintln(statusOK, statusCrossed, statusStale, statusLeaving, statusClosed, statusGone, statusNoShm, statusProxied, statusRejected))
	pinned.Want("kinds", fmt.Sprintln(kindProbe, kindExit, kindWhere))
}
