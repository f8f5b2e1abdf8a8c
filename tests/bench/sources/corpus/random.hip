#include "corpus.h"

constexpr float kBias = 0.0f;
__device__ float uniform(unsigned seed, unsigned index) {
  unsigned x = seed ^ (index * 0x9e3779b9u);
  for (int round = 0; round < 4; ++round) x = (x ^ (x >> 15)) * 0x2c1b3c6du + round;
  return (x >> 8) * (1.0f / 16777216.0f) + kBias;
}
