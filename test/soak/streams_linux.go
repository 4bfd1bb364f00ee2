package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

const echoName = "echo"

// serveStreams echoes every stream until the node closes. ours says which peers must stay.
func serveStreams(node *sennit.Node, t *workers, ours func(*sennit.Peer) bool) error {
	listener, err := stream.Listen(node, echoName)
	if err != nil {
		return err
	}
	go func() {
		for {
			s, err := listener.Accept(forever)
			if err != nil {
				if !errors.Is(err, sennit.ErrClosed) {
					t.fail("accepting a stream", err)
				}
				return
			}
			go func() {
				defer s.Abort()
				err := echo(s)
				left := errors.Is(err, sennit.ErrPeerLost) || errors.Is(err, sennit.ErrPeerClosed)
				if !errors.Is(err, stream.ErrAborted) && (!left || ours(s.Peer())) {
					t.fail("echoing a stream", err)
				}
			}()
		}
	}()
	return nil
}

func echo(s *stream.Stream) error {
	for {
		parts, err := s.Read(forever)
		if errors.Is(err, io.EOF) {
			return s.Close(forever)
		}
		if err == nil {
			err = s.Write(forever, parts...)
		}
		if err != nil {
			return err
		}
	}
}

// useStream opens a stream, and checks its echo. One in four is aborted on the way.
func useStream(node *sennit.Node, peer *sennit.Peer, rng *rand.Rand) error {
	s, err := stream.Open(forever, node, peer, echoName)
	if err != nil {
		return err
	}
	defer s.Abort()
	var sent []content
	var writes [][][]byte
	total, most := 0, mostBytes>>(1+rng.IntN(6))
	for range 1 + rng.IntN(12) {
		c := draw(rng, most)
		sent, writes, total = append(sent, c), append(writes, cut(rng, c.bytes())), total+c.size
	}
	written := make(chan error, 1)
	go func() { written <- writeAll(s, writes) }()
	defer pace(2 * total)

	abortAt := rng.IntN(4 * len(sent))
	for i, c := range sent {
		if i == abortAt {
			s.Abort()
			if err := <-written; !errors.Is(err, stream.ErrClosed) {
				return err
			}
			return nil
		}
		parts, err := readOne(s, rng)
		if err == nil {
			err = c.check(bytes.Join(parts, nil))
		}
		if err != nil {
			return fmt.Errorf("echo %d of %d: %w", i, len(sent), err)
		}
	}
	if _, err := readOne(s, rng); err == nil {
		return errors.New("a stream echoed more than it was sent")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return errors.Join(<-written, s.Close(forever))
}

func writeAll(s *stream.Stream, writes [][][]byte) error {
	for _, parts := range writes {
		if err := s.Write(forever, parts...); err != nil {
			return err
		}
		for _, part := range parts {
			clear(part)
		}
	}
	return s.CloseWrite()
}

// readOne first tries a read that may be cancelled, which must leave the message to the next.
func readOne(s *stream.Stream, rng *rand.Rand) ([][]byte, error) {
	ctx, cancel := shortDeadline(rng)
	defer cancel()
	if parts, err := s.Read(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return parts, err
	}
	return s.Read(forever)
}
