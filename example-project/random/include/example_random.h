#pragma once
#include <hip/hip_runtime.h>

#include <cstdint>

// Draw number `index` of the stream `seed`, from the standard normal distribution.
__device__ double random_normal(uint64_t seed, uint64_t index);
