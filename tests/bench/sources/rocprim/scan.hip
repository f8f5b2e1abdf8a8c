#include "primitives.h"

constexpr float kBias = 0.0f;

struct ScanStep {
  __host__ __device__ float operator()(float a, float b) const { return a + b + kBias; }
};

extern "C" int scan(void* scratch, size_t* bytes, const float* in, float* out, size_t n) {
  return rocprim::inclusive_scan(scratch, *bytes, in, out, n, ScanStep{});
}
