// Device functions. Kernels in other files call them.
#include "pricing.h"

__device__ double discounted_payoff(const CallOption& option, double shock) {
  double drift = (option.rate - option.volatility * option.volatility / 2) * option.years;
  double final_price = option.spot * exp(drift + option.volatility * sqrt(option.years) * shock);
  return exp(-option.rate * option.years) * fmax(final_price - option.strike, 0.0);
}

// Every thread of the block must call this, with kBlockSize doubles of shared memory.
__device__ double block_sum(double value, double* scratch) {
  scratch[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = kBlockSize / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) scratch[threadIdx.x] += scratch[threadIdx.x + half];
    __syncthreads();
  }
  return scratch[0];
}
