#pragma once
#include <hip/hip_runtime.h>

#include <cstdint>

// As `CallOption` in src/pricing.rs.
struct CallOption {
  double spot, strike, rate, volatility, years;
};

constexpr unsigned kBlockSize = 256;

// kernels/pricing/device.hip
__device__ double discounted_payoff(const CallOption& option, double shock);
__device__ double block_sum(double value, double* scratch);

// kernels/pricing/kernels.hip
__global__ void simulate_paths(CallOption option, uint64_t seed, uint64_t paths, double* block_sums);
__global__ void add_up(const double* values, unsigned count, double* total);
