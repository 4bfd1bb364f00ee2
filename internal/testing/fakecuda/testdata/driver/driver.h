// What the parts of the stand-in share. One lock guards all of it.
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api.h"

#pragma GCC visibility push(hidden)

enum { DEVICES = 2 };
typedef unsigned long long serial; // names a context, block, stream or piece of work; never 0, never used twice

struct CUctx_st {
	int retained;
	serial id, legacy; // its own, and its legacy default stream's
	CUresult sticky;
};

extern struct CUctx_st contexts[DEVICES];
extern pthread_mutex_t lock;
extern pthread_cond_t changed; // some work has ended
extern serial last_serial;
extern __thread bool in_host_function;

extern struct controls {
	long copies_left; // before the fault; negative if none is planned
	bool refuse_ipc;
	int closing; // calls of cuIpcCloseMemHandle that wait for their context. They hold up every copy, as an H100's do.
	long allocations, mappings, opens, events, streams, device_bytes, host_bytes, launches;
} controls;

static inline void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&lock); }
CUresult initialised(void);
CUresult current(CUcontext *ctx);
void count_copy(void);

#define TRY(call) do { CUresult result_ = (call); if (result_) return result_; } while (0)
#define REQUIRE(condition) do { if (!(condition)) return CUDA_ERROR_INVALID_VALUE; } while (0)

// Each of these holds the lock to the end of the function. The last two declare ctx, the current context. Calls that
// release something use IN_ANY_CONTEXT: they report a sticky error, but only after they have done their work.
#define LOCKED int held_ __attribute__((cleanup(unlock), unused)) = pthread_mutex_lock(&lock)
#define AFTER_INIT LOCKED; TRY(initialised())
#define IN_ANY_CONTEXT AFTER_INIT; CUcontext ctx; TRY(current(&ctx))
#define IN_CONTEXT IN_ANY_CONTEXT; TRY(ctx->sticky)

// A block is a range of addresses that the driver knows. A VACANT one was device memory, and will be again.
struct block {
	struct block *next;
	enum kind { VACANT, ALLOCATED, IMPORTED, PINNED } kind;
	CUdeviceptr address;
	size_t size;
	char *bytes; // where its contents really are
	CUcontext ctx;
	serial id;
	int users; // running work that touches bytes
	int fd;    // ALLOCATED: the file that holds the contents
	int opens; // IMPORTED
	uint64_t inode;
};

extern struct block *blocks;
struct block *block_at(CUdeviceptr address);
struct block *map_device(enum kind kind, CUcontext ctx, int fd, size_t size);
void drop_block(struct block *b);
void drop_blocks(CUcontext ctx);

// A lane is the identity of a stream. Work keeps a copy, and so outlives the stream's handle.
struct lane {
	CUcontext ctx;
	serial id;
	bool blocking;
};

// A place is one end of a copy. Its block is 0 for pageable memory.
struct place {
	CUdeviceptr address;
	serial block;
	bool device;
};

struct work {
	struct work *next;
	struct lane lane;
	serial id, after; // after is other work that must end first, or 0
	struct timespec due;
	void (*run)(struct work *); // called with the lock, which it may drop; not called in a failed context
	struct place to, from;
	size_t size;
	unsigned char value;
	CUhostFn function;
	void *argument;
	void *staged; // freed when the work ends
};

CUresult lane_of(CUcontext ctx, CUstream stream, struct lane *lane);
void drop_handles(CUcontext ctx);
serial enqueue(struct work work);
bool pending(serial work);
bool lane_busy(struct lane lane, serial up_to);
void await_work(serial work);
void await_lane(struct lane lane);
void await_context(CUcontext ctx);

#pragma GCC visibility pop
