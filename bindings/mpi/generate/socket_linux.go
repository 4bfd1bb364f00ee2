package main

import (
	"reflect"

	"golang.org/x/sys/unix"

	"github.com/sennit-go/sennit/internal/links/tcp"
)

// This adds to layout.h what socket.c needs. The C library's own tcp_info may lack the later fields.
func init() {
	sharedTypes = append(sharedTypes, reflect.TypeFor[unix.TCPInfo]())
	sharedConstants["SOCKET_INITIAL_WINDOW"] = tcp.InitialWindow
	sharedConstants["SOCKET_SMALL_WRITE_BYTES"] = tcp.SmallWriteBytes
	sharedConstants["SOCKET_BURST_NANOSECONDS"] = uint64(tcp.BurstNanoseconds)
}
