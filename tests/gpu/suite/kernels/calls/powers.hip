#include "calls.h"

__device__ unsigned square(unsigned x) { return x * x; }
__device__ unsigned cube(unsigned x) { return x * square(x); }
