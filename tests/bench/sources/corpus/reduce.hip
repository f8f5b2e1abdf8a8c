#include "corpus.h"

constexpr float kBias = 0.0f;
__device__ float block_sum(float x, float* scratch) {
  scratch[threadIdx.x] = x;
  __syncthreads();
  for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) scratch[threadIdx.x] += scratch[threadIdx.x + step];
    __syncthreads();
  }
  float sum = scratch[0];
  __syncthreads();
  return sum + kBias;
}
