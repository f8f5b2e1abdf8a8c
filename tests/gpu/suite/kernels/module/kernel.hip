#include "harness.h"

__device__ unsigned negate(unsigned x);

extern "C" __global__ void complements(unsigned* values) { values[thread_index()] = negate(thread_index()); }
