package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
)

// serverVariable makes this program the server, and holds the secret.
const serverVariable = "BENCH_GRPC_SERVER"

func transports() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// serve prints its addresses, and serves until its input ends, as it does however the parent ends.
func serve() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = newGRPCServer().Serve(listener) }()
	addrs := map[string]string{"grpc": listener.Addr().String()}
	for _, transport := range transports() {
		if addrs[transport], err = serveSennit(transport, os.Getenv(serverVariable)); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(addrs); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type server struct {
	process *exec.Cmd
	input   io.Closer
	secret  string
	addrs   map[string]string
}

func startServer() (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{process: exec.Command(self), secret: rand.Text()}
	s.process.Env, s.process.Stderr = append(os.Environ(), serverVariable+"="+s.secret), os.Stderr
	if s.input, err = s.process.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	if err := json.NewDecoder(output).Decode(&s.addrs); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the server's addresses: %w", err), s.stop())
	}
	return s, nil
}

func (s *server) stop() error { return errors.Join(s.input.Close(), s.process.Wait()) }

// connect gives gRPC first. With an error, it gives those that are connected.
func (s *server) connect(ctx context.Context) ([]contender, error) {
	c, err := dialGRPC(s.addrs["grpc"])
	if err != nil {
		return nil, err
	}
	all := []contender{c}
	for _, transport := range transports() {
		if c, err = dialSennit(ctx, transport, s.secret, s.addrs[transport]); err != nil {
			return all, err
		}
		all = append(all, c)
	}
	return all, nil
}
