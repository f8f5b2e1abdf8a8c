#pragma once
#include <hip/hip_runtime.h>

extern __device__ unsigned counter_total;

__device__ void counter_add(unsigned amount);
__device__ unsigned triangular(unsigned n);
