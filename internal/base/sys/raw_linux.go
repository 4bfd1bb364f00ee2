package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls can block, so they skip the scheduler's bookkeeping, which would cost more
// than some of them do and would hand the processor to another thread in the middle of a long copy.
//
// Each pointer is converted inside the call's argument list, which keeps its target alive and in
// place until the call returns. The kernel keeps none of them.

const nowAndQuiet = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// Vector is scratch space for calls that take several buffers.
type Vector struct{ iov [MostBuffers]unix.Iovec }

// MostBuffers is how many buffers one call takes.
const MostBuffers = 32

// Recv fills the buffers in order from a socket. None may be empty.
func (v *Vector) Recv(fd int, bufs [][]byte) (int, unix.Errno) {
	return v.call(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, bufs, nowAndQuiet)
}

// Send writes as much of the buffers as a socket takes. None may be empty.
func (v *Vector) Send(fd int, bufs [][]byte, flags uintptr) (int, unix.Errno) {
	return v.call(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, bufs, nowAndQuiet|flags)
}

func (v *Vector) call(one, many uintptr, fd int, bufs [][]byte, flags uintptr) (int, unix.Errno) {
	if len(bufs) == 1 {
		n, _, errno := syscall.RawSyscall6(one, uintptr(fd), uintptr(unsafe.Pointer(&bufs[0][0])), uintptr(len(bufs[0])), flags, 0, 0)
		return int(n), errno
	}
	for i, b := range bufs {
		v.iov[i].Base = &b[0]
		v.iov[i].SetLen(len(b))
	}
	message := unix.Msghdr{Iov: &v.iov[0]}
	message.SetIovlen(len(bufs))
	n, _, errno := syscall.RawSyscall(many, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	clear(v.iov[:len(bufs)])
	return int(n), errno
}

// RecvControl reads from a Unix socket, with any descriptors that come along. It gives the bytes of buf and of control that it has filled.
func RecvControl(fd int, buf, control []byte) (n, controlBytes int, errno unix.Errno) {
	iov := unix.Iovec{Base: &buf[0]}
	iov.SetLen(len(buf))
	message := unix.Msghdr{Iov: &iov, Iovlen: 1, Control: &control[0]}
	message.SetControllen(len(control))
	got, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	return int(got), int(message.Controllen), errno
}

// Unsent gives how many bytes a TCP socket has yet to transmit, or zero if the kernel cannot tell.
func Unsent(fd int) int {
	var n int32
	_, _, _ = syscall.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCOUTQNSD, uintptr(unsafe.Pointer(&n)))
	return int(n)
}

// TCPInfo fills in what the kernel knows of a TCP socket. What it cannot tell is left as it was.
func TCPInfo(fd int, info *unix.TCPInfo) {
	size := uint32(unix.SizeofTCPInfo)
	_, _, _ = syscall.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.IPPROTO_TCP, unix.TCP_INFO, uintptr(unsafe.Pointer(info)), uintptr(unsafe.Pointer(&size)), 0)
}

// PollNow counts the descriptors that are ready. A signal that interrupts it counts as none.
func PollNow(fds []unix.PollFd) int {
	var zero unix.Timespec
	n, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&zero)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// EpollNow collects the events that are ready. With no timeout, a signal cannot interrupt it.
func EpollNow(fd int, events []unix.EpollEvent) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// Yield offers this core to any other thread that wants it.
func Yield() { _, _, _ = syscall.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
