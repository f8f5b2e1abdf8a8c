#include "primitives.h"

constexpr float kBias = 0.0f;

struct NearestFirst {
  __host__ __device__ bool operator()(float a, float b) const { return fabsf(a - kBias) < fabsf(b - kBias); }
};

extern "C" int sort(void* scratch, size_t* bytes, const float* in, float* out, size_t n) {
  return rocprim::merge_sort(scratch, *bytes, in, out, n, NearestFirst{});
}

extern "C" int radix_sort(void* scratch, size_t* bytes, const unsigned* in, unsigned* out, size_t n) {
  return rocprim::radix_sort_keys(scratch, *bytes, in, out, n);
}
