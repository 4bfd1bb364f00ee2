package call

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// A Codec turns values into bytes and back, as encoding/json does. Its methods are called from any
// goroutine.
type Codec interface {
	// Marshal gives bytes that it does not use again, as they may still be on their way.
	Marshal(value any) ([]byte, error)
	// Unmarshal is given a pointer to the value to fill in.
	Unmarshal(data []byte, into any) error
}

type jsonCodec struct{}

func (jsonCodec) Marshal(value any) ([]byte, error)     { return json.Marshal(value) }
func (jsonCodec) Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into) }

// A Method is a handler's name with the types of its request and reply. Declare it once, and use
// it on both sides.
type Method[Request, Reply any] struct {
	// Name is the handler's, of 1 to 255 bytes.
	Name string
	// Codec must be the same on both sides. The default is JSON.
	Codec Codec
}

// undecodable is the error of a request that never reached its typed handler.
type undecodable struct{ error }

// Handle is [Server.Handle] with types. A request that cannot be decoded fails with [ErrMalformed].
func (m Method[Request, Reply]) Handle(s *Server, serve func(context.Context, Request) (Reply, error), options ...Option) {
	s.Handle(m.Name, func(ctx context.Context, data []byte) ([]byte, error) {
		var request Request
		if err := m.codec().Unmarshal(data, &request); err != nil {
			return nil, undecodable{fmt.Errorf("decoding the request: %w", err)}
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		if data, err = m.codec().Marshal(reply); err != nil {
			return nil, fmt.Errorf("encoding the reply: %w", err)
		}
		return data, nil
	}, options...)
}

// Call is [Client.Call] with types. A reply that cannot be decoded fails with [ErrMalformed].
func (m Method[Request, Reply]) Call(ctx context.Context, c *Client, request Request) (Reply, error) {
	var reply, none Reply
	data, err := m.encode(request)
	if err != nil {
		return none, err
	}
	if data, err = c.Call(ctx, m.Name, data); err != nil {
		return none, err
	}
	if err := m.codec().Unmarshal(data, &reply); err != nil {
		return none, c.errorFrom(m.Name, ErrMalformed, clip("decoding the reply: "+err.Error()))
	}
	return reply, nil
}

// Notify is [Client.Notify] with types.
func (m Method[Request, Reply]) Notify(ctx context.Context, c *Client, request Request) error {
	data, err := m.encode(request)
	if err != nil {
		return err
	}
	return c.Notify(ctx, m.Name, data)
}

func (m Method[Request, Reply]) encode(request Request) ([]byte, error) {
	data, err := m.codec().Marshal(request)
	if err != nil {
		return nil, fmt.Errorf("encoding a request for %q: %w", m.Name, err)
	}
	return data, nil
}

func (m Method[Request, Reply]) codec() Codec { return cmp.Or[Codec](m.Codec, jsonCodec{}) }
