#include "corpus.h"

constexpr float kBias = 0.0f;
__device__ float gelu(float x) {
  return 0.5f * x * (1.0f + tanhf(0.7978846f * (x + 0.044715f * x * x * x))) + kBias;
}
