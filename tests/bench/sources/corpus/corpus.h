#pragma once
#include <hip/hip_runtime.h>

__device__ float gelu(float x);
__device__ float block_sum(float x, float* scratch);
__device__ float uniform(unsigned seed, unsigned index);
__device__ void count_overflow();
