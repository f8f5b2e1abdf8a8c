#include "counter.h"
#include "harness.h"

__device__ unsigned counter_total;

__device__ void counter_add(unsigned amount) { atomicAdd(&counter_total, amount); }

__global__ void add_one_each(unsigned*) { counter_add(1); }

LAUNCHER(counter_add_one_each, add_one_each)

extern "C" hipError_t counter_read(unsigned* total) {
  return hipMemcpyFromSymbol(total, HIP_SYMBOL(counter_total), sizeof *total);
}
