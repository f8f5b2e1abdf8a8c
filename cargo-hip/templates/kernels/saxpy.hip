#include <hip/hip_runtime.h>

#include "arithmetic.h"

__global__ void saxpy(float a, const float* x, float* y, size_t n) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = multiply_add(a, x[i], y[i]);
}
