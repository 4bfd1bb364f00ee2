// What Sennit uses of CUDA's driver API. A test compares all of it with the real header.
#include <stddef.h>
#include <stdint.h>

// Contexts, streams, events, modules, functions and addresses.
typedef uintptr_t word;

typedef struct {
    char bytes[64];
} ipc_handle;

// One end of a copy of rows.
typedef struct {
    size_t x, y;
    int kind;
    void *host;
    word device, array;
    size_t stride;
} rows_end;

typedef struct {
    rows_end from, to;
    size_t length, count;
} rows_copy;

// X(name without its CUDA_ or CU_, value)
#define RESULTS(X) X(ERROR_OUT_OF_MEMORY, 2) X(ERROR_NOT_READY, 600)
#define CONSTANTS(X)                         \
    X(POINTER_ATTRIBUTE_CONTEXT, 1)          \
    X(POINTER_ATTRIBUTE_MEMORY_TYPE, 2)      \
    X(POINTER_ATTRIBUTE_BUFFER_ID, 7)        \
    X(POINTER_ATTRIBUTE_IS_MANAGED, 8)       \
    X(POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)   \
    X(POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(POINTER_ATTRIBUTE_RANGE_SIZE, 12)      \
    X(MEMORYTYPE_HOST, 1)                    \
    X(MEMORYTYPE_DEVICE, 2)                  \
    X(MEMHOSTALLOC_PORTABLE, 1)              \
    X(STREAM_NON_BLOCKING, 1)                \
    X(STREAM_CAPTURE_MODE_RELAXED, 2)        \
    X(EVENT_BLOCKING_SYNC, 1)                \
    X(EVENT_DISABLE_TIMING, 2)               \
    X(IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

// X(symbol, parameters, arguments). Each gives a CUresult.
#define FUNCTIONS(X)                                                                                           \
    X(cuInit, (unsigned flags), (flags))                                                                       \
    X(cuDriverGetVersion, (int *version), (version))                                                           \
    X(cuGetErrorName, (int error, const char **name), (error, name))                                           \
    X(cuGetErrorString, (int error, const char **text), (error, text))                                         \
    X(cuDeviceGetCount, (int *count), (count))                                                                 \
    X(cuDeviceGet, (int *device, int ordinal), (device, ordinal))                                              \
    X(cuDeviceGetName, (char *name, int length, int device), (name, length, device))                           \
    X(cuDevicePrimaryCtxRetain, (word * out, int device), (out, device))                                       \
    X(cuCtxPushCurrent_v2, (word pushed), (pushed))                                                            \
    X(cuCtxPopCurrent_v2, (word * popped), (popped))                                                           \
    X(cuCtxGetId, (word of, uint64_t * id), (of, id))                                                          \
    X(cuThreadExchangeStreamCaptureMode, (int *other), (other))                                                \
    X(cuPointerGetAttributes, (unsigned n, int *which, void **values, word at), (n, which, values, at))        \
    X(cuMemAlloc_v2, (word * at, size_t n), (at, n))                                                           \
    X(cuMemFree_v2, (word at), (at))                                                                           \
    X(cuMemHostAlloc, (void **at, size_t n, unsigned flags), (at, n, flags))                                   \
    X(cuMemGetAddressRange_v2, (word * start, size_t * n, word at), (start, n, at))                            \
    X(cuMemcpyAsync, (word dst, word src, size_t n, word stream), (dst, src, n, stream))                       \
    X(cuMemcpy2DAsync_v2, (const rows_copy *rows, word stream), (rows, stream))                                \
    X(cuStreamCreate, (word * stream, unsigned flags), (stream, flags))                                        \
    X(cuStreamQuery, (word stream), (stream))                                                                  \
    X(cuStreamSynchronize, (word stream), (stream))                                                            \
    X(cuEventCreate, (word * event, unsigned flags), (event, flags))                                           \
    X(cuEventRecord, (word event, word stream), (event, stream))                                               \
    X(cuEventQuery, (word event), (event))                                                                     \
    X(cuEventSynchronize, (word event), (event))                                                               \
    X(cuEventDestroy_v2, (word event), (event))                                                                \
    X(cuModuleLoadData, (word * module, const void *text), (module, text))                                     \
    X(cuModuleGetFunction, (word * function, word module, const char *name), (function, module, name))         \
    X(cuLaunchKernel,                                                                                          \
      (word f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,  \
       word stream, void **values, void **extra),                                                              \
      (f, gx, gy, gz, bx, by, bz, shared, stream, values, extra))                                              \
    X(cuIpcGetMemHandle, (ipc_handle * handle, word at), (handle, at))                                         \
    X(cuIpcOpenMemHandle_v2, (word * at, ipc_handle handle, unsigned flags), (at, handle, flags))              \
    X(cuIpcCloseMemHandle, (word at), (at))
