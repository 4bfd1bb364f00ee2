//go:build system

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sennit-go/sennit/internal/testing/netlab"
)

const (
	insideVariable = "BENCH_GRPC_INSIDE"
	leastResumes   = 20
)

// The test runs again on a host of its own, and all that host's sockets are reset over and over.
// gRPC cannot retry a call that has begun to answer, so only Sennit can keep this one going.
func TestStreamingCallOutlivesItsSockets(t *testing.T) {
	if os.Getenv(insideVariable) != "" {
		chatThroughResets(t)
		return
	}
	host := netlab.Test(t).Host("grpc")
	self, err := os.Executable()
	check(t, err)
	ready, signal, err := os.Pipe()
	check(t, err)
	defer func() { _ = ready.Close() }()
	var output bytes.Buffer
	inside := exec.Command(self, "-test.v", "-test.run=^"+t.Name()+"$")
	inside.Env = append(os.Environ(), insideVariable+"=1")
	inside.Stdout, inside.Stderr, inside.ExtraFiles = &output, &output, []*os.File{signal}
	process := host.Start(inside)
	check(t, signal.Close())
	_, _ = ready.Read(make([]byte, 1)) // if it has ended instead, Wait says why

	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for resets := 0; ; {
		select {
		case <-ticker.C:
			count, err := host.Reset()
			check(t, err)
			resets += count
		case <-process.Done():
			if err := process.Wait(); err != nil || resets < leastResumes {
				t.Fatalf("after %d resets: %v\n%s", resets, err, &output)
			}
			t.Logf("%d sockets reset\n%s", resets, &output)
			return
		}
	}
}

func chatThroughResets(t *testing.T) {
	ctx := patient(t)
	conn, node := overSennit(ctx, t, "tcp")
	var reply []byte
	check(t, conn.Invoke(ctx, "/Bench/Echo", []byte("hello"), &reply, raw))
	peer := node.Peers()[0]
	_, err := fmt.Fprintln(os.NewFile(3, "ready"))
	check(t, err)
	var messages atomic.Int64
	chat(ctx, t, conn, func(sent int) bool {
		messages.Store(int64(sent))
		return peer.Stats().Resumes >= leastResumes
	})
	stats := peer.Stats()
	t.Logf("%d messages, %d resumes, %d bytes sent again", messages.Load(), stats.Resumes, stats.ResentBytes)
}
