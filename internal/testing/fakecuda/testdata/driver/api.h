// The driver's types and constants. With REAL_HEADER they come from cuda.h, and the values here are checked against it.
#pragma once
#include <stddef.h>

#define RESULTS(X) \
	X(CUDA_SUCCESS, 0) \
	X(CUDA_ERROR_INVALID_VALUE, 1) \
	X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
	X(CUDA_ERROR_NOT_INITIALIZED, 3) \
	X(CUDA_ERROR_INVALID_DEVICE, 101) \
	X(CUDA_ERROR_INVALID_CONTEXT, 201) \
	X(CUDA_ERROR_MAP_FAILED, 205) \
	X(CUDA_ERROR_INVALID_PTX, 218) \
	X(CUDA_ERROR_INVALID_HANDLE, 400) \
	X(CUDA_ERROR_NOT_READY, 600) \
	X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
	X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
	X(CUDA_ERROR_NOT_PERMITTED, 800)

#define ATTRIBUTES(X) \
	X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
	X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7) \
	X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
	X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
	X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
	X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)

#define FLAGS(X) \
	X(CU_MEMORYTYPE_HOST, 1) \
	X(CU_MEMORYTYPE_DEVICE, 2) \
	X(CU_STREAM_NON_BLOCKING, 1) \
	X(CU_EVENT_BLOCKING_SYNC, 1) \
	X(CU_EVENT_DISABLE_TIMING, 2) \
	X(CU_MEMHOSTALLOC_PORTABLE, 1) \
	X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
	X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1) \
	X(CU_IPC_HANDLE_SIZE, 64)

#ifdef REAL_HEADER

#include <cuda.h>
#define SAME(name, value) _Static_assert(name == value, #name);
RESULTS(SAME) ATTRIBUTES(SAME) FLAGS(SAME) SAME(CU_STREAM_CAPTURE_MODE_RELAXED, 2)

#else

#define MEMBER(name, value) name = value,
typedef enum { RESULTS(MEMBER) } CUresult;
typedef enum { ATTRIBUTES(MEMBER) } CUpointer_attribute;
enum { FLAGS(MEMBER) };
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef enum { CU_STREAM_CAPTURE_MODE_RELAXED = 2 } CUstreamCaptureMode;
typedef struct {
	size_t srcXInBytes, srcY;
	int srcMemoryType;
	const void *srcHost;
	CUdeviceptr srcDevice;
	void *srcArray;
	size_t srcPitch, dstXInBytes, dstY;
	int dstMemoryType;
	void *dstHost;
	CUdeviceptr dstDevice;
	void *dstArray;
	size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;
typedef void (*CUhostFn)(void *);
typedef struct { char reserved[CU_IPC_HANDLE_SIZE]; } CUipcMemHandle;
#define CU_STREAM_LEGACY ((CUstream)1)
#define CU_STREAM_PER_THREAD ((CUstream)2)

#endif

_Static_assert(sizeof(CUipcMemHandle) == 64 && sizeof(CUdeviceptr) == 8 && sizeof(CUresult) == 4, "sizes");

void fakecuda_fail_after(long copies);
void fakecuda_refuse_ipc(int refuse);
long fakecuda_count(const char *what);
