#include "harness.h"

__device__ unsigned negate(unsigned x);

extern "C" __global__ void complements(unsigned* values) { values[thread_index()] = negate(thread_index()); }

// Once host code launches one kernel, nvlink would by default drop those that are only looked up by name.
__global__ void launched_here() {}
void launch_here() { launched_here<<<1, 1>>>(); }
