package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sennit-go/sennit/internal/base/sys"
	"github.com/sennit-go/sennit/internal/wire"
)

const (
	mostClients = 4 // further ones wait in the kernel's queue
	writeTime   = 5 * time.Second
	acceptPause = 250 * time.Millisecond // after a failure, such as having no descriptor left
)

// SocketPrefix starts the name of each of this user's sockets, which goes on with "PID/NODE". The name
// is abstract, so it disappears with its process. Anyone can take any such name, so it says only
// where to look: [OtherEnd] says who is there.
func SocketPrefix() string { return fmt.Sprintf("@sennit-status/%d/", os.Geteuid()) }

// Server answers for one node. While nobody asks, it is a descriptor and a sleeping goroutine.
type Server struct {
	listener *net.UnixListener
	report   func() Node
	job      atomic.Pointer[func() *Job]
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Serve starts answering. report may be called from several goroutines at once.
func Serve(id wire.ID, report func() Node) (*Server, error) {
	var config net.ListenConfig
	defer sys.CloseNextOnFork(&config.Control)()
	listener, err := config.Listen(context.Background(), "unix", fmt.Sprintf("%s%d/%x", SocketPrefix(), os.Getpid(), id[:]))
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener.(*net.UnixListener), report: report}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s, nil
}

// SetJob makes the node's reports describe its job too. Several calls of describe can run at once, so
// each must return a Job that shares no memory with any other. SetJob does nothing on a nil Server.
func (s *Server) SetJob(describe func() *Job) {
	if s != nil {
		s.job.Store(&describe)
	}
}

// Close returns when the socket and all clients are closed. It may be called again, and on nil.
func (s *Server) Close() {
	if s != nil {
		s.stop()
		_ = s.listener.Close() // it may be closed already
		s.running.Wait()
	}
}

func (s *Server) accept() {
	clients := make(chan struct{}, mostClients)
	for s.ctx.Err() == nil {
		conn, err := s.listener.AcceptUnix()
		if err != nil {
			select {
			case <-time.After(acceptPause):
			case <-s.ctx.Done():
			}
			continue
		}
		if _, ours := OtherEnd(conn); !ours {
			_ = conn.Close()
			continue
		}
		clients <- struct{}{} // Close makes room, by ending the answers
		s.running.Go(func() {
			s.answer(conn)
			<-clients
		})
	}
}

// answer ignores errors, since a client that has gone, or does not read, cannot be told of them.
func (s *Server) answer(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }()
	node := s.report()
	if describe := s.job.Load(); describe != nil {
		node.addJob((*describe)())
	}
	Sanitize(&node)
	_ = conn.SetWriteDeadline(time.Now().Add(writeTime))
	defer context.AfterFunc(s.ctx, func() { _ = conn.SetWriteDeadline(time.Now()) })()
	_ = json.NewEncoder(conn).Encode(node)
}
