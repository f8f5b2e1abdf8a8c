// These kernels call into device.hip, and into the crate example-random.
#include "pricing.h"

#include <example_random.h>

__global__ void simulate_paths(CallOption option, uint64_t seed, uint64_t paths, double* block_sums) {
  __shared__ double scratch[kBlockSize];
  double sum = 0;
  for (uint64_t path = blockIdx.x * kBlockSize + threadIdx.x; path < paths; path += gridDim.x * kBlockSize)
    sum += discounted_payoff(option, random_normal(seed, path));
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
}

__global__ void add_up(const double* values, unsigned count, double* total) {
  __shared__ double scratch[kBlockSize];
  double sum = 0;
  for (unsigned i = threadIdx.x; i < count; i += kBlockSize) sum += values[i];
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) *total = sum;
}
