package sys

import (
	"errors"
	"net"
	"os"
)

// Plain strips from a network error the addresses and the call's name, which the caller states
// better, and names any limit that it ran into.
func Plain(err error) error {
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Err != nil && (op.Op != "remote error" && op.Op != "local error") {
		err = op.Err
	}
	if call := (*os.SyscallError)(nil); errors.As(err, &call) {
		err = call.Err
	}
	return Explain(err)
}
