package inspect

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
	"sync"
	"syscall"
	"time"

	"github.com/sennit-go/sennit/internal/wire"
)

// mostAsked is how many nodes are asked at once.
const mostAsked = 512

// Query says which of this user's nodes to ask.
type Query struct {
	// PIDs, unless empty, keeps to these processes and their descendants. No other is contacted.
	PIDs []int
	// Patience is how long a node has to answer.
	Patience time.Duration
}

// Measure takes two samples, interval apart, and gives the second with its rates. A node that was
// silent is not waited for again.
func (q Query) Measure(ctx context.Context, interval time.Duration) ([]Node, error) {
	first, err := q.Sample(ctx, nil)
	if err != nil || interval == 0 || !slices.ContainsFunc(first, func(n Node) bool { return n.State == Running }) {
		return first, err
	}
	select {
	case <-time.After(interval):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return q.sample(ctx, first, false)
}

// Sample asks the nodes side by side. Those that are in earlier get rates.
func (q Query) Sample(ctx context.Context, earlier []Node) ([]Node, error) {
	return q.sample(ctx, earlier, true)
}

func (q Query) sample(ctx context.Context, earlier []Node, askSilent bool) ([]Node, error) {
	if !Supported {
		return nil, fmt.Errorf("finding nodes needs Linux, and this is %s", runtime.GOOS)
	}
	sockets, err := findSockets()
	if err != nil {
		return nil, fmt.Errorf("finding nodes: %w", err)
	}
	before := byID(earlier)
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
		nodes  []Node
		turns  = make(chan struct{}, mostAsked)
	)
	for _, s := range sockets {
		if len(q.PIDs) > 0 && !descends(s.pid, q.PIDs) {
			continue
		}
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			old := before[s.id]
			node := old
			if askSilent || old == nil || old.State != Silent {
				if node = q.ask(ctx, s); node == nil {
					return
				}
				tidy(node)
				node.rate(old)
			}
			mu.Lock()
			defer mu.Unlock()
			nodes = append(nodes, *node)
		})
	}
	asking.Wait()
	return nodes, ctx.Err()
}

// ask gives nil for a socket that has closed, or is not this user's.
func (q Query) ask(ctx context.Context, s socket) *Node {
	// A stopped process is not dialled, since each connection would stay in its queue.
	if p := lookUp(s.pid); p.stopped && s.held() {
		return &Node{ID: s.id, PID: s.pid, Program: p.program, State: Stopped}
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.name}) // with a full queue it fails, and does not wait
	if err != nil {
		if errors.Is(err, syscall.ECONNREFUSED) || !s.held() {
			return nil
		}
		return s.silent(s.pid, err.Error())
	}
	defer func() { _ = conn.Close() }()
	pid, ours := otherEnd(conn)
	if !ours {
		return nil
	}
	_ = conn.SetReadDeadline(time.Now().Add(q.Patience)) // it fails only once conn is closed
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	node := new(Node)
	switch err := json.NewDecoder(io.LimitReader(conn, mostReportBytes)).Decode(node); {
	case err == nil:
		node.ID, node.Host, node.PID, node.Program, node.State = s.id, "", pid, lookUp(pid).program, Running
		return node
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.silent(pid, fmt.Sprint("no answer in ", q.Patience))
	default:
		return s.silent(pid, "its answer cannot be read: "+err.Error())
	}
}

func (s socket) silent(pid int, why string) *Node {
	p := lookUp(pid)
	if p.stopped {
		return &Node{ID: s.id, PID: pid, Program: p.program, State: Stopped}
	}
	return &Node{ID: s.id, PID: pid, Program: p.program, State: Silent, Error: why}
}

func byID(nodes []Node) map[wire.ID]*Node {
	index := make(map[wire.ID]*Node, len(nodes))
	for i := range nodes {
		index[nodes[i].ID] = &nodes[i]
	}
	return index
}

// rate goes by the node's own clock, so a slow answer does not skew it.
func (n *Node) rate(old *Node) {
	if old == nil || old.State != Running || n.UptimeSeconds <= old.UptimeSeconds {
		return
	}
	seconds := n.UptimeSeconds - old.UptimeSeconds
	n.since(old.Traffic, seconds)
	peers := make(map[wire.ID]Traffic, len(old.Peers))
	for _, p := range old.Peers {
		peers[p.ID] = p.Traffic
	}
	for i := range n.Peers {
		if before, known := peers[n.Peers[i].ID]; known {
			n.Peers[i].since(before, seconds)
		}
	}
}

func (t *Traffic) since(old Traffic, seconds float64) {
	rate := func(now, before uint64) float64 {
		if now < before { // the peer has connected anew
			before = 0
		}
		return float64(now-before) / seconds
	}
	t.Rates = &Rates{
		rate(t.MessagesSent, old.MessagesSent), rate(t.MessagesReceived, old.MessagesReceived),
		rate(t.BytesSent, old.BytesSent), rate(t.BytesReceived, old.BytesReceived),
	}
}
