//go:build !linux

package shm

import (
	"context"
	"errors"

	"github.com/sennit-go/sennit/internal/wire"
)

// Supported says whether this system has shared-memory links.
const Supported = false

var errUnsupported = errors.New("shared memory needs Linux")

// Listen fails on this system.
func Listen(wire.ID) (Listener, error) { return nil, errUnsupported }

// Dial fails on this system.
func Dial(context.Context, wire.ID, int) (Conn, error) { return nil, errUnsupported }
