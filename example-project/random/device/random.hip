#include "example_random.h"

// SplitMix64, which reaches any draw without making those before it. The result is in (0, 1].
static __device__ double uniform(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15u;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
  bits ^= bits >> 31;
  return double((bits >> 11) + 1) / double(uint64_t{1} << 53);
}

__device__ double random_normal(uint64_t seed, uint64_t index) {
  double radius = sqrt(-2 * log(uniform(seed, 2 * index)));
  return radius * cospi(2 * uniform(seed, 2 * index + 1));
}
