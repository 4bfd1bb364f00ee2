//go:build !linux

package main

import (
	"errors"
	"os/exec"
)

var errNeedsLinux = errors.New("network namespaces need Linux")

func isolate(*exec.Cmd) error { return errNeedsLinux }
func loopbackUp() error       { return errNeedsLinux }
