package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/call"
	"github.com/sennit-go/sennit/stream"
)

func serveSennit(transport, secret string) (addr string, err error) {
	node, err := sennit.New(sennit.Config{Listen: "127.0.0.1:0", Transports: transport, Secret: secret})
	if err != nil {
		return "", err
	}
	calls := call.NewServer(node, call.Config{})
	calls.Handle("echo", func(_ context.Context, request []byte) ([]byte, error) { return request, nil })
	if err := calls.Start(); err != nil {
		return "", err
	}
	listener, err := stream.Listen(node, "upload")
	if err != nil {
		return "", err
	}
	go func() {
		for ctx := context.Background(); ; {
			s, err := listener.Accept(ctx)
			if err == nil {
				err = count(ctx, s)
			}
			if err != nil {
				log.Fatal(err)
			}
		}
	}()
	return node.Addr(), nil
}

func count(ctx context.Context, s *stream.Stream) error {
	buf, total := make([]byte, largeBytes), uint64(0)
	for {
		n, err := s.ReadInto(ctx, buf)
		if err == io.EOF {
			return errors.Join(s.Write(ctx, binary.BigEndian.AppendUint64(nil, total)), s.Close(ctx))
		} else if err != nil {
			return err
		}
		total += uint64(n)
	}
}

func dialSennit(ctx context.Context, transport, secret, addr string) (contender, error) {
	node, err := sennit.New(sennit.Config{Transports: transport, Secret: secret})
	if err != nil {
		return contender{}, err
	}
	peer, err := node.TryDial(ctx, addr)
	if err != nil {
		return contender{}, errors.Join(err, node.Close(ctx))
	}
	client := call.NewClient(node, peer)
	return contender{
		name: "sennit " + peer.Stats().Transport,
		call: func(ctx context.Context, request []byte) ([]byte, error) { return client.Call(ctx, "echo", request) },
		upload: func(ctx context.Context, message []byte, more func() bool) (uint64, error) {
			s, err := stream.Open(ctx, node, peer, "upload")
			if err != nil {
				return 0, err
			}
			for err == nil && more() {
				err = s.Write(ctx, message)
			}
			var total [8]byte
			if err = errors.Join(err, s.CloseWrite()); err == nil {
				_, err = s.ReadInto(ctx, total[:])
			}
			return binary.BigEndian.Uint64(total[:]), errors.Join(err, s.Close(ctx))
		},
		close: func() error { return node.Close(ctx) },
	}, nil
}
