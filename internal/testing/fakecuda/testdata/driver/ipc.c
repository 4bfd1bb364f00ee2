// Device memory shared between processes. A handle names the exporter's open file, so it dies with the allocation.
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver.h"

static const uint64_t MAGIC = 0x6164756365b1a7f0;

union handle {
	CUipcMemHandle opaque;
	struct {
		uint64_t magic, device, inode;
		int pid, fd;
	};
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
	IN_CONTEXT;
	struct block *b = block_at(address);
	struct stat file;
	REQUIRE(out && b && b->kind == ALLOCATED && fstat(b->fd, &file) == 0);
	union handle h = {.opaque = {{0}}};
	h.magic = MAGIC, h.device = file.st_dev, h.inode = file.st_ino, h.pid = getpid(), h.fd = b->fd;
	*out = h.opaque;
	return CUDA_SUCCESS;
}

// open_exported returns the file that h names, or -1. The exporter may have put anything at that descriptor since, so it
// is looked at before it is opened.
static int open_exported(union handle h, size_t *size) {
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/fd/%d", h.pid, h.fd);
	int found = open(path, O_PATH | O_CLOEXEC), fd = -1;
	if (found < 0) return -1;
	struct stat file;
	if (fstat(found, &file) == 0 && file.st_dev == h.device && file.st_ino == h.inode) {
		snprintf(path, sizeof path, "/proc/self/fd/%d", found);
		fd = open(path, O_RDWR | O_CLOEXEC);
		*size = file.st_size;
	}
	close(found);
	return fd;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags) {
	IN_CONTEXT;
	union handle h = {.opaque = handle};
	REQUIRE(out && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && h.magic == MAGIC);
	if (h.pid == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
	if (controls.refuse_ipc) return CUDA_ERROR_MAP_FAILED;
	size_t size = 0;
	int fd = open_exported(h, &size);
	if (fd < 0) return CUDA_ERROR_INVALID_HANDLE;
	struct block *b = blocks;
	while (b && !(b->kind == IMPORTED && b->ctx == ctx && b->inode == h.inode)) b = b->next;
	if (!b && (b = map_device(IMPORTED, ctx, fd, size))) b->inode = h.inode, b->opens = 0;
	close(fd);
	if (!b) return CUDA_ERROR_MAP_FAILED;
	b->opens++, controls.opens++;
	*out = b->address;
	return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
	IN_ANY_CONTEXT;
	struct block *b = block_at(address);
	REQUIRE(b && b->kind == IMPORTED && b->address == address);
	if (b->ctx != ctx) return CUDA_ERROR_INVALID_CONTEXT;
	controls.closing++;
	await_context(ctx);
	controls.closing--;
	pthread_cond_broadcast(&changed);
	if (--b->opens == 0) drop_block(b);
	return ctx->sticky;
}
