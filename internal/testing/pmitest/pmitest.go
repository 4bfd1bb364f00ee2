// Package pmitest is a launcher's side of PMI-1.1, for tests. It is as strict as the strictest of
// the real ones.
package pmitest

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
)

// A Server serves one job.
type Server struct {
	name             string
	size, valueBytes int

	mu               sync.Mutex
	pending, visible map[string]string
	waiting          []net.Conn
	counts           map[string]int
}

// New makes a server for size ranks, whose values must be shorter than valueBytes.
func New(name string, size, valueBytes int) *Server {
	return &Server{
		name: name, size: size, valueBytes: valueBytes,
		pending: map[string]string{}, visible: map[string]string{}, counts: map[string]int{},
	}
}

// Count gives how many requests of one kind have come.
func (s *Server) Count(cmd string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[cmd]
}

// Values gives all that has been put.
func (s *Server) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.pending))
}

// Serve answers one rank until either side closes conn. Like Slurm, it takes a request in one read.
func (s *Server) Serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	for buf := make([]byte, 1024); ; {
		n, err := conn.Read(buf)
		line, whole := strings.CutSuffix(string(buf[:n]), "\n")
		if err != nil || !whole {
			return
		}
		reply, to := s.answer(conn, line)
		for _, each := range to {
			_, _ = fmt.Fprintf(each, "cmd=%s\n", reply) // a rank that has gone needs none
		}
	}
}

func (s *Server) answer(from net.Conn, line string) (reply string, to []net.Conn) {
	fields := map[string]string{}
	for word := range strings.FieldsSeq(line) {
		key, value, _ := strings.Cut(word, "=")
		fields[key] = value
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	cmd, key, value, ours := fields["cmd"], fields["key"], fields["value"], fields["kvsname"] == s.name
	s.counts[cmd]++
	switch {
	case line == "cmd=init pmi_version=1 pmi_subversion=1":
		reply = "response_to_init pmi_version=1 pmi_subversion=2 rc=0"
	case cmd == "initack":
		reply = fmt.Sprintf("initack\ncmd=set size=%d\ncmd=set rank=%s\ncmd=set debug=0", s.size, fields["pmiid"])
	case cmd == "get_appnum":
		reply = "appnum rc=0 appnum=1"
	case cmd == "get_maxes":
		reply = fmt.Sprintf("maxes kvsname_max=256 keylen_max=64 vallen_max=%d", s.valueBytes)
	case cmd == "get_my_kvsname":
		reply = "my_kvsname kvsname=" + s.name
	case cmd == "put" && ours && value != "" && len(value) < s.valueBytes && s.pending[key] == "":
		s.pending[key], reply = value, "put_result rc=0 msg=success"
	case cmd == "get" && ours && s.visible[key] != "":
		reply = "get_result rc=0 msg=success value=" + s.visible[key]
	case cmd == "barrier_in":
		if s.waiting = append(s.waiting, from); len(s.waiting) == s.size {
			maps.Copy(s.visible, s.pending)
			to, s.waiting = s.waiting, nil
		}
		return "barrier_out", to
	case cmd == "finalize":
		reply = "finalize_ack"
	default:
		reply = cmd + "_result rc=-1 msg=bad request"
	}
	return reply, []net.Conn{from}
}
