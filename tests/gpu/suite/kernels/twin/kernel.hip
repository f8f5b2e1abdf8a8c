// Compiled into two libraries, whose kernels have the same name and come from the same file.
#include "harness.h"

namespace TWIN {
__device__ unsigned scale(unsigned x);
}

static __global__ void multiples(unsigned* values) { values[thread_index()] = TWIN::scale(thread_index()); }

LAUNCHER(TWIN_LAUNCHER, multiples)
