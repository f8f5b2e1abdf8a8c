#include "calls.h"

__device__ unsigned tally;
__constant__ unsigned weights[4];

extern "C" hipError_t set_weights(const unsigned* values) {
  return hipMemcpyToSymbol(HIP_SYMBOL(weights), values, sizeof weights);
}

extern "C" hipError_t read_tally(unsigned* value) { return hipMemcpyFromSymbol(value, HIP_SYMBOL(tally), sizeof *value); }
