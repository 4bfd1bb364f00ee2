package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sennit-go/sennit/internal/base/process"
	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	mostAsked       = 512 // nodes at once
	mostReportBytes = 32 << 20
)

// Query says which of this user's nodes to ask.
type Query struct {
	// PIDs, unless empty, keeps to these processes and their descendants. No other is contacted.
	PIDs []int
	// Timeout is how long a node has to answer.
	Timeout time.Duration
}

// Covers reports whether the query asks a process's nodes.
func (q Query) Covers(pid int) bool { return len(q.PIDs) == 0 || descends(pid, q.PIDs) }

// Measure takes two samples, interval apart, and gives the second with its rates. A node that was
// silent is not waited for again, and one that is slow to answer twice keeps its first report. So the waits
// come to little more than one Timeout, even on a host that is starved of processor time.
func (q Query) Measure(ctx context.Context, interval time.Duration) ([]inspect.Node, error) {
	first, err := q.Sample(ctx, nil)
	if err != nil || interval == 0 || !slices.ContainsFunc(first, func(n inspect.Node) bool { return n.State == inspect.Running }) {
		return first, err
	}
	select {
	case <-time.After(interval):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	q.Timeout /= 4
	second, err := q.sample(ctx, first, false)
	earlier := byID(first)
	for i, n := range second {
		if n.State == inspect.Silent && earlier[n.ID] != nil {
			second[i] = *earlier[n.ID]
		}
	}
	return second, err
}

// Sample asks the nodes side by side. Those that are in earlier get rates.
func (q Query) Sample(ctx context.Context, earlier []inspect.Node) ([]inspect.Node, error) {
	return q.sample(ctx, earlier, true)
}

func (q Query) sample(ctx context.Context, earlier []inspect.Node, askSilent bool) ([]inspect.Node, error) {
	if !inspect.Supported {
		return nil, fmt.Errorf("finding nodes needs Linux, and this is %s", runtime.GOOS)
	}
	sockets, err := findSockets()
	if err != nil {
		return nil, fmt.Errorf("finding nodes: %w", err)
	}
	before, answers := byID(earlier), make([]*inspect.Node, len(sockets))
	var asking errgroup.Group
	asking.SetLimit(mostAsked)
	for i, s := range sockets {
		switch old := before[s.id]; {
		case !q.Covers(s.pid):
		case old != nil && old.State == inspect.Silent && !askSilent:
			answers[i] = old
		default:
			asking.Go(func() error { answers[i] = q.ask(ctx, s); return nil })
		}
	}
	_ = asking.Wait() // a failure is part of its node's answer
	var nodes []inspect.Node
	for _, n := range answers {
		if n != nil {
			inspect.Sanitize(n)
			setRates(n, before[n.ID])
			nodes = append(nodes, *n)
		}
	}
	return nodes, ctx.Err()
}

// ask returns a node's report, or nil for a socket that has closed or is not this user's.
func (q Query) ask(ctx context.Context, s socket) *inspect.Node {
	// A stopped process is not dialled, since each connection would stay in its queue.
	if n := s.unanswered(s.pid, ""); n.State == inspect.Stopped && s.held() {
		return n
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.name}) // with a full queue it fails, and does not wait
	if err != nil {
		if errors.Is(err, syscall.ECONNREFUSED) || !s.held() {
			return nil
		}
		return s.unanswered(s.pid, err.Error())
	}
	defer func() { _ = conn.Close() }()
	pid, ours := inspect.OtherEnd(conn)
	if !ours {
		return nil
	}
	_ = conn.SetReadDeadline(time.Now().Add(q.Timeout)) // it fails only once conn is closed
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	node := new(inspect.Node)
	switch err := json.NewDecoder(io.LimitReader(conn, mostReportBytes)).Decode(node); {
	case err == nil:
		status, _ := process.Stat(pid) // one that cannot be seen has no name
		node.ID, node.Host, node.PID, node.Program, node.State = s.id, "", pid, status.Command, inspect.Running
		return node
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.unanswered(pid, fmt.Sprint("no answer in ", q.Timeout))
	default:
		return s.unanswered(pid, "its answer cannot be read: "+err.Error())
	}
}

// unanswered describes a node that gave no report. It is Stopped if its process is, and otherwise Silent.
func (s socket) unanswered(pid int, why string) *inspect.Node {
	status, _ := process.Stat(pid)
	if status.Stopped {
		return &inspect.Node{ID: s.id, PID: pid, Program: status.Command, State: inspect.Stopped}
	}
	return &inspect.Node{ID: s.id, PID: pid, Program: status.Command, State: inspect.Silent, Error: why}
}

func byID(nodes []inspect.Node) map[wire.ID]*inspect.Node {
	index := make(map[wire.ID]*inspect.Node, len(nodes))
	for i := range nodes {
		index[nodes[i].ID] = &nodes[i]
	}
	return index
}

// setRates compares n with its earlier report. It uses the node's own clock, so that a slow answer
// does not skew the rates.
func setRates(n *inspect.Node, old *inspect.Node) {
	if old == nil || old.State != inspect.Running || n.UptimeSeconds <= old.UptimeSeconds {
		return
	}
	seconds := n.UptimeSeconds - old.UptimeSeconds
	n.Rates = rates(n.Traffic, old.Traffic, seconds)
	peers := make(map[wire.ID]inspect.Traffic, len(old.Peers))
	for _, p := range old.Peers {
		peers[p.ID] = p.Traffic
	}
	for i := range n.Peers {
		if before, known := peers[n.Peers[i].ID]; known {
			n.Peers[i].Rates = rates(n.Peers[i].Traffic, before, seconds)
		}
	}
}

func rates(t, old inspect.Traffic, seconds float64) *inspect.Rates {
	rate := func(now, before uint64) float64 {
		if now < before { // the peer has connected anew
			before = 0
		}
		return float64(now-before) / seconds
	}
	return &inspect.Rates{
		MessagesSent: rate(t.MessagesSent, old.MessagesSent), MessagesReceived: rate(t.MessagesReceived, old.MessagesReceived),
		BytesSent: rate(t.BytesSent, old.BytesSent), BytesReceived: rate(t.BytesReceived, old.BytesReceived),
	}
}
