//go:build !linux

package main

import (
	"context"
	"errors"
	"io"
)

func withContenders(context.Context, launcher, setting, io.Writer, func([]contender) error) error {
	return errors.New("network namespaces need Linux")
}
