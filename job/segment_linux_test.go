package job

import (
	"runtime"
	"syscall"
)

// signalSelf aims at the calling thread, so that it does not run on while another takes the signal.
func signalSelf(signal syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), signal); err != nil {
		panic(err)
	}
}
