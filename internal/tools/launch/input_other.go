//go:build !linux

package launch

import (
	"errors"
	"os"
)

const ioctlUnread = 0x4004667f // FIONREAD on macOS and the BSDs

// peek needs Linux's tee.
func peek(*os.File, []byte) (int, error) { return 0, errors.ErrUnsupported }
