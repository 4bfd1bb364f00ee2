package main

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// rawCodec carries plain bytes, and receives into the caller's buffer, so that gRPC pays no more
// for marshalling or allocation than Sennit does.
type rawCodec struct{}

func init() { encoding.RegisterCodecV2(rawCodec{}) }

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	buf := v.(*[]byte)
	*buf = slices.Grow((*buf)[:0], data.Len())[:data.Len()]
	data.CopyTo(*buf)
	return nil
}

var (
	raw        = grpc.CallContentSubtype("raw")
	uploadDesc = grpc.StreamDesc{StreamName: "Upload", ClientStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
		var buf []byte
		for total := uint64(0); ; total += uint64(len(buf)) {
			if err := s.RecvMsg(&buf); err == io.EOF {
				return s.SendMsg(binary.BigEndian.AppendUint64(nil, total))
			} else if err != nil {
				return err
			}
		}
	}}
	chatDesc = grpc.StreamDesc{StreamName: "Chat", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
		for {
			var buf []byte
			if err := s.RecvMsg(&buf); err == io.EOF {
				return nil
			} else if err != nil {
				return err
			}
			if err := s.SendMsg(buf); err != nil {
				return err
			}
		}
	}}
)

func newGRPCServer() *grpc.Server {
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var request []byte
		err := decode(&request)
		return request, err
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "Bench",
		Methods:     []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}},
		Streams:     []grpc.StreamDesc{uploadDesc, chatDesc},
	}, nil)
	return server
}

func newGRPCClient(addr string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())...)
}

func dialGRPC(addr string) (contender, error) {
	conn, err := newGRPCClient(addr)
	if err != nil {
		return contender{}, err
	}
	return contender{
		name: "gRPC tcp",
		call: func(ctx context.Context, request []byte) (reply []byte, err error) {
			err = conn.Invoke(ctx, "/Bench/Echo", request, &reply, raw)
			return reply, err
		},
		upload: func(ctx context.Context, message []byte, more func() bool) (uint64, error) {
			s, err := conn.NewStream(ctx, &uploadDesc, "/Bench/Upload", raw)
			for err == nil && more() {
				err = s.SendMsg(message)
			}
			if err == nil {
				err = s.CloseSend()
			}
			total := make([]byte, 8)
			if err == nil {
				err = s.RecvMsg(&total)
			}
			return binary.BigEndian.Uint64(total), err
		},
		close: conn.Close,
	}, nil
}
