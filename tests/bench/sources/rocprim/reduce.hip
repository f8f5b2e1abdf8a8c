#include "primitives.h"

constexpr float kBias = 0.0f;

struct ReduceStep {
  __host__ __device__ float operator()(float a, float b) const { return a + b + kBias; }
};

extern "C" int reduce(void* scratch, size_t* bytes, const float* in, float* out, size_t n) {
  return rocprim::reduce(scratch, *bytes, in, out, 0.0f, n, ReduceStep{});
}
