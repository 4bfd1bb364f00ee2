// Package verbs is the host's RDMA devices, through libibverbs. It loads that library when it is first asked
// for a device, and declares what it uses of it in abi.h, so neither the library nor its headers are
// needed to build.
package verbs

// Driver implements [nic.Driver].
type Driver struct{}
