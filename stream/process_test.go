package stream_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/testing/testkit"
	"github.com/sennit-go/sennit/stream"
)

const childVariable = "STREAM_TEST_CHILD"

// echoChild prints its address, and serves until its input ends. It echoes each stream once that
// has been half-closed. After a stream with the one message "exit", it exits with no goodbye.
func echoChild(transport string) {
	ctx := context.Background()
	node := must(sennit.New(sennit.Config{Listen: "127.0.0.1:0", Secret: secret, Transports: transport}))
	listener := must(stream.Listen(node, "test"))
	echo := func(s *stream.Stream) {
		var messages [][][]byte
		parts, err := s.Read(ctx)
		for ; err == nil; parts, err = s.Read(ctx) {
			messages = append(messages, parts)
		}
		for _, parts := range messages {
			check(s.Write(ctx, parts...))
		}
		if check(s.Close(ctx)); string(messages[0][0]) == "exit" {
			os.Exit(0)
		}
	}
	go func() {
		for {
			go echo(must(listener.Accept(ctx)))
		}
	}()
	fmt.Println(node.Addr())
	must(io.Copy(io.Discard, os.Stdin))
}

// withChild gives a pair whose peer is in another process.
func withChild(t *testing.T, transport string) (*pair, *os.Process) {
	p := newPair(t, sennit.Config{Transports: transport}, stream.Config{})
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+transport), os.Stderr
	must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	p.check(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	addr, err := bufio.NewReader(out).ReadString('\n')
	p.check(err)
	p.peer, err = p.client.Dial(p.ctx, strings.TrimSpace(addr))
	p.check(err)
	return p, cmd.Process
}

func (p *pair) openToChild() *stream.Stream {
	s, err := stream.Open(p.ctx, p.client, p.peer, "test")
	p.check(err)
	return s
}

func TestClosedStreamOutlivesItsWriter(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			p, _ := withChild(t, transport)
			s, large := p.openToChild(), random(300_000, 1)
			p.check(errors.Join(s.Write(p.ctx, []byte("exit")), s.Write(p.ctx, large...), s.CloseWrite()))
			select {
			case <-p.peer.Done():
			case <-p.ctx.Done():
				t.Fatal("the child has not exited")
			}
			p.wantRead(s, []byte("exit"))
			p.wantRead(s, large...)
			p.wantReadError(s, io.EOF)
		})
	}
}

// The streams' windows come to far more than the writer will hold for a process that takes nothing.
func TestWritesToAFrozenProcess(t *testing.T) {
	const streams, each = 100, 8
	chunk := random(60_000)
	for _, transport := range transports {
		for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
			t.Run(transport+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				p, child := withChild(t, transport)
				var all []*stream.Stream
				for range streams {
					all = append(all, p.openToChild())
				}
				p.check(testkit.Freeze(child))
				var written atomic.Int64
				var results []<-chan error
				for _, s := range all {
					results = append(results, start(func() error {
						for range each {
							if err := s.Write(p.ctx, chunk...); err != nil {
								return err
							}
							written.Add(1)
						}
						return s.CloseWrite()
					}))
				}
				for ; p.peer.Health() != sennit.Stalled; time.Sleep(time.Millisecond) {
					p.check(p.ctx.Err())
				}
				if written.Load() == streams*each {
					t.Error("no write waited")
				}
				p.check(child.Signal(signal))
				for i, s := range all {
					if err := <-results[i]; signal == syscall.SIGKILL {
						p.want(errors.Join(err, s.Close(p.ctx)), sennit.ErrPeerLost)
						continue
					} else if err != nil {
						t.Fatal(err)
					}
					for range each {
						p.wantRead(s, chunk...)
					}
					p.wantReadError(s, io.EOF)
				}
			})
		}
	}
}
