#include "harness.h"

__device__ unsigned negate(unsigned x) { return ~x; }
