#include "counter.h"

__device__ unsigned triangular(unsigned n) { return n * (n + 1) / 2; }
