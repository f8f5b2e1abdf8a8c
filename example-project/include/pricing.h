#pragma once
#include <hip/hip_runtime.h>

#include <cstdint>

// The right to buy a share at the price `strike` after some `years`. Rust gets this struct too.
struct CallOption {
  double spot, strike, rate, volatility, years;
};

// As `BLOCK_SIZE` in src/pricing.rs.
constexpr unsigned kBlockSize = 256;

// kernels/pricing/device.hip
__device__ double discounted_payoff(const CallOption& option, double shock);
__device__ double block_sum(double value, double* scratch);
