#include "corpus.h"

constexpr float kBias = 0.0f;
__device__ unsigned overflows;
__device__ void count_overflow() { atomicAdd(&overflows, 1u + unsigned(kBias)); }
extern "C" int read_overflows(unsigned* out) {
  return hipMemcpyFromSymbol(out, HIP_SYMBOL(overflows), sizeof *out);
}
