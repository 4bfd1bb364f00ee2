// Package rdma tests whole nodes over RDMA. The devices are those of package fakenic or, with the build
// tag softroce, the real ones in the guest of .ci/with-rdma.
package rdma
