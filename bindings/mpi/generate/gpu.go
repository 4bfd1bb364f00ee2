package main

// The questions about GPUs that programs for Open MPI and MPICH ask. gpu.c answers them.
func init() {
	headerAdditions = append(headerAdditions, `
#define MPIX_CUDA_AWARE_SUPPORT 1
#define MPIX_GPU_SUPPORT_CUDA 0
#define MPIX_GPU_SUPPORT_ZE 1
#define MPIX_GPU_SUPPORT_HIP 2
int MPIX_Query_cuda_support(void);
int PMPIX_Query_cuda_support(void);
int MPIX_GPU_query_support(int gpu_type, int *is_supported);
int PMPIX_GPU_query_support(int gpu_type, int *is_supported);`)
}
