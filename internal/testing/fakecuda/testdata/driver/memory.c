// Device and pinned memory, and questions about pointers.
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

static const size_t CAPACITY = (size_t)16 << 30;

struct block *blocks;

struct block *block_at(CUdeviceptr address) {
	struct block *b = blocks;
	while (b && address - b->address >= b->size) b = b->next;
	return b;
}

static struct block *add_block(void *address, size_t size) {
	struct block *b = malloc(sizeof *b);
	if (!b) abort();
	*b = (struct block){.next = blocks, .address = (uintptr_t)address, .size = size};
	return blocks = b;
}

// map_device gives the contents of a file a device address: the one most lately vacated, if the size is the same.
struct block *map_device(enum kind kind, CUcontext ctx, int fd, size_t size) {
	struct block *b = NULL;
	for (struct block *v = blocks; v; v = v->next)
		if (v->kind == VACANT && v->size == size && (!b || v->id > b->id)) b = v;
	if (!b) {
		void *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (address == MAP_FAILED) return NULL;
		b = add_block(address, size);
	}
	b->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (b->bytes == MAP_FAILED) return NULL;
	b->kind = kind, b->ctx = ctx, b->fd = fd, b->id = ++last_serial;
	++*(kind == ALLOCATED ? &controls.allocations : &controls.mappings);
	return b;
}

void drop_block(struct block *b) {
	b->id = ++last_serial; // from here on, queued work does not find it
	b->ctx = NULL;
	while (b->users) pthread_cond_wait(&changed, &lock);
	munmap(b->bytes, b->size);
	if (b->kind == PINNED) {
		struct block **link = &blocks;
		while (*link != b) link = &(*link)->next;
		*link = b->next;
		free(b);
		return;
	}
	if (b->kind == ALLOCATED) close(b->fd);
	--*(b->kind == ALLOCATED ? &controls.allocations : &controls.mappings);
	b->kind = VACANT;
}

void drop_blocks(CUcontext ctx) {
	for (struct block *b = blocks; b;) {
		if (b->ctx != ctx) {
			b = b->next;
			continue;
		}
		drop_block(b);
		b = blocks;
	}
}

static size_t available(CUcontext ctx) {
	size_t used = 0;
	for (struct block *b = blocks; b; b = b->next)
		if (b->ctx == ctx && b->kind != PINNED) used += b->size;
	return used < CAPACITY ? CAPACITY - used : 0;
}

CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) {
	IN_CONTEXT;
	if (unused) *unused = available(ctx);
	if (total) *total = CAPACITY;
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) {
	IN_CONTEXT;
	REQUIRE(out && size);
	int fd = size <= available(ctx) ? memfd_create("fakecuda", MFD_CLOEXEC) : -1;
	if (fd < 0) return CUDA_ERROR_OUT_OF_MEMORY;
	struct block *b = ftruncate(fd, size) ? NULL : map_device(ALLOCATED, ctx, fd, size);
	if (!b) {
		close(fd);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	memset(b->bytes, 0xcd, size < 4096 ? size : 4096); // new memory is not promised to be clear
	*out = b->address;
	return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr address, enum kind kind) {
	struct block *b = block_at(address);
	REQUIRE(b && b->ctx && b->kind == kind && b->address == address);
	drop_block(b);
	return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
	IN_ANY_CONTEXT;
	await_context(ctx);
	if (address) TRY(release(address, ALLOCATED));
	return ctx->sticky;
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(out && size && !(flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)));
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
	struct block *b = add_block(bytes, size);
	b->kind = PINNED, b->ctx = ctx, b->bytes = *out = bytes, b->id = ++last_serial;
	return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *bytes) {
	IN_ANY_CONTEXT;
	TRY(release((uintptr_t)bytes, PINNED));
	return ctx->sticky;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
	IN_CONTEXT;
	struct block *b = block_at(address);
	REQUIRE(b && b->ctx);
	if (base) *base = b->address;
	if (size) *size = b->size;
	return CUDA_SUCCESS;
}

// describe answers for b, or with the defaults if b is NULL. The default ordinal is no device's.
static CUresult describe(void *out, CUpointer_attribute attribute, const struct block *b) {
	REQUIRE(out);
	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)out = b ? b->ctx : NULL; break;
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		*(unsigned *)out = !b ? 0 : b->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
		break;
	case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)out = b ? b->id : 0; break;
	case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)out = 0; break;
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)out = b ? b->ctx - contexts : -2; break;
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)out = b ? b->address : 0; break;
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)out = b ? b->size : 0; break;
	default: return CUDA_ERROR_INVALID_VALUE;
	}
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
	AFTER_INIT;
	struct block *b = block_at(address);
	REQUIRE(b && b->ctx);
	return describe(out, attribute, b);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **out, CUdeviceptr address) {
	AFTER_INIT;
	REQUIRE(count && attributes && out);
	struct block *b = block_at(address);
	for (unsigned i = 0; i < count; i++) TRY(describe(out[i], attributes[i], b && b->ctx ? b : NULL));
	return CUDA_SUCCESS;
}
