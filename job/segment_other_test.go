//go:build !linux

package job

import "syscall"

func signalSelf(syscall.Signal) { panic("segments need Linux") }
