# "make test" needs only Go. The other targets install what they lack, through .ci/install.

FUZZTIME ?= 10s
PREFIX ?= /usr/local
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sennit-tools
export TOOLS

.PHONY: test test-race test-system test-rdma test-grpc test-python test-torch test-ray gpu-check test-long test-arm64 check-tools check fuzz bench mpi install

test:
	go test ./...

test-race:
	.ci/install compiler
	go test -race -timeout 20m ./...

# Needs root: these tests make network namespaces of their own.
test-system:
	.ci/install system
	.ci/install-ssh
	.ci/install-launchers
	.ci/install mpi-programs
	.ci/install verbs
	.ci/install cuda-headers
	.ci/tagged system

# Needs Debian on x86-64. These tests run over soft RoCE, in an emulated guest.
test-rdma:
	.ci/install compiler
	.ci/install-rdma
	.ci/test-rdma

# Needs root, as test-system does.
test-grpc:
	.ci/test-grpc

test-python:
	.ci/test-python

test-torch:
	.ci/test-torch

# Needs root: these tests make network namespaces of their own.
test-ray:
	.ci/test-ray

# One program that runs the GPU tests on a real GPU, and then measures bandwidth. It needs only the driver.
gpu-check:
	.ci/install compiler
	go test -c -tags gpu -ldflags=-s -o build/gpu-check ./test/gpu

test-long:
	.ci/tagged long

test-arm64:
	.ci/test-arm64

check-tools:
	.ci/install compiler
	.ci/install fortran
	.ci/install emulator
	.ci/install lint
	.ci/install python

check:
	.ci/check

fuzz:
	.ci/fuzz $(FUZZTIME)

# Needs root. Pass flags and rows as BENCHFLAGS=--sweep, or BENCHFLAGS="--ranks 8 allreduce:64KiB".
bench:
	.ci/install compiler
	.ci/install system
	go run ./bench/compare $(BENCHFLAGS)

# The MPI libraries, their headers and wrappers, and the sennit command, under build. Linux only.
mpi:
	.ci/install compiler
	bindings/mpi/build

# The same, under PREFIX. No file holds that path.
install:
	.ci/install compiler
	bindings/mpi/build "$(DESTDIR)$(PREFIX)"
