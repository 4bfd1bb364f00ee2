package faultlab

import (
	"fmt"
	"net/rpc"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/netlab"
)

// A node is a scenario's handle on an agent.
type node struct {
	*Child
	t    *Trial
	host *netlab.Host
	addr string
}

// options say how to start a node. The zero value listens on every interface, as root.
type options struct {
	env      []string // after the defaults, so it overrides them
	dialOnly bool
	port     int
	user     uint32
	noMemory bool
}

func with(env ...string) options { return options{env: env} }

// start fails the trial in the end if the process has printed anything, such as a data race.
func (t *Trial) start(host *netlab.Host, o options) *node {
	t.Helper()
	n, err := t.tryStart(host, o)
	t.check(err)
	return n
}

func (t *Trial) tryStart(host *netlab.Host, o options) (*node, error) {
	t.Helper()
	t.nodes++
	env := append([]string{"SENNIT_LOST_AFTER=" + lostAfter.String()}, o.env...)
	n := &node{t: t, host: host, Child: StartChild(t, host, "Agent", fmt.Sprintf("node %d on %s", t.nodes, host.Name), o.user, env...)}
	setup := Setup{NoMemory: o.noMemory}
	if !o.dialOnly {
		setup.Listen = fmt.Sprintf(":%d", o.port)
	}
	return n, n.finish(n.Begin("Open", setup, &n.addr))
}

func (n *node) finish(call *rpc.Call) error {
	select {
	case <-call.Done:
		if call.Error != nil {
			return fmt.Errorf("%s: %s: %w", n.Name, call.ServiceMethod, call.Error)
		}
		return nil
	case <-time.After(waitLimit):
		n.DumpStacks()
		return fmt.Errorf("%s: %s has not returned after %v", n.Name, call.ServiceMethod, waitLimit)
	}
}

func ask[Result any](n *node, method string, argument any) (result Result) {
	n.t.Helper()
	n.t.check(n.finish(n.Begin(method, argument, &result)))
	return result
}

func (n *node) do(method string)            { ask[None](n, method, None{}) }
func (n *node) dial(addr string) Dialled    { return ask[Dialled](n, "Dial", addr) }
func (n *node) tryDial(addr string) Dialled { return ask[Dialled](n, "TryDial", addr) }
func (n *node) status() Status              { return ask[Status](n, "Status", None{}) }
func (n *node) stats() sennit.PeerStats     { return ask[sennit.PeerStats](n, "Stats", None{}) }
func (n *node) send(load Load)              { ask[None](n, "Send", load) }

// signal gives the time just before it was sent.
func (n *node) signal(s syscall.Signal) time.Duration {
	n.t.Helper()
	at := now()
	n.t.check(n.Signal(s))
	return at
}

func (n *node) pause() time.Duration  { return n.signal(syscall.SIGSTOP) }
func (n *node) resume() time.Duration { return n.signal(syscall.SIGCONT) }

func (n *node) kill() time.Duration {
	at := now()
	n.Kill()
	return at
}

// await waits until the node's status passes the test, and gives that status. It gives up early
// once the status has ended.
func (n *node) await(what string, test func(Status) bool) Status {
	n.t.Helper()
	for began := now(); ; time.Sleep(pollEvery) {
		s := n.status()
		if test(s) {
			return s
		}
		if s.ended() || now()-began > waitLimit {
			n.t.Fatalf("%s waited in vain for %s: %s", n.Name, what, n.describe(s))
		}
	}
}

func (n *node) describe(s Status) string {
	if s.Arrivals == 0 {
		return "it has no peer"
	}
	return fmt.Sprintf("at %.3f\n%+v\n%+v\n%s", now().Seconds(), s, n.stats(), n.host.Run("ss", "--tcp", "--numeric", "--options"))
}

// awaitHealth gives the time from since until the peer's health next became h.
func (n *node) awaitHealth(h sennit.Health, since time.Duration) time.Duration {
	n.t.Helper()
	isIt := func(c Change) bool { return c.Health == h && c.At > since }
	s := n.await(h.String(), func(s Status) bool { return slices.ContainsFunc(s.Changes, isIt) })
	return s.Changes[slices.IndexFunc(s.Changes, isIt)].At - since
}

// never checks that the peer has had none of these healths.
func (n *node) never(healths ...sennit.Health) {
	n.t.Helper()
	if s := n.status(); slices.ContainsFunc(s.Changes, func(c Change) bool { return slices.Contains(healths, c.Health) }) {
		n.t.Fatalf("%s should never have found its peer %v: %s", n.Name, healths, n.describe(s))
	}
}

// awaitLost waits until the peer is Lost, and its operations have failed with an ErrPeerLost that has
// these words. The loss must be Proven if and only if the words describe an exit. awaitLost returns
// the time from since until a receive failed.
func (n *node) awaitLost(since time.Duration, words ...string) time.Duration {
	n.t.Helper()
	s := n.await("the peer's end", Status.ended)
	if !s.RecvFailure.Lost || s.Sent > 0 && !s.SendFailure.Lost || s.health() != sennit.Lost {
		n.t.Fatalf("%s should have lost its peer: %s", n.Name, n.describe(s))
	}
	if s.RecvFailure.At < since {
		n.t.Fatalf("%s lost its peer before the fault: %s", n.Name, n.describe(s))
	}
	n.t.wantWords(s.RecvFailure.Text, words...)
	if proof := slices.Contains(words, "exited") || slices.Contains(words, "another node"); len(words) > 0 && s.RecvFailure.Proven != proof {
		n.t.Errorf("%s: Proven should be %v: %s", n.Name, proof, s.RecvFailure.Text)
	}
	n.do("Forget")
	return s.RecvFailure.At - since
}

// awaitMessages waits until more messages arrive than can have been on their way.
func (n *node) awaitMessages() {
	n.t.Helper()
	enough := n.status().Received + 2*window
	n.await("more messages", func(s Status) bool { return s.Received > enough })
}

// links gives the remote address of each link, with no port.
func (n *node) links() []string {
	var hosts []string
	for _, l := range n.stats().Links {
		hosts = append(hosts, strings.Trim(l.Remote[:strings.LastIndex(l.Remote, ":")], "[]"))
	}
	slices.Sort(hosts)
	return hosts
}

func (n *node) awaitLinks(hosts ...string) {
	n.t.Helper()
	n.await(fmt.Sprint("links to ", hosts), func(Status) bool { return slices.Equal(n.links(), hosts) })
}
