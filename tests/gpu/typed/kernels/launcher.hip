// What only a library can have: a file-local kernel, and a launcher written by hand.
#include <hip/hip_runtime.h>

static __global__ void fill_privately(int* out, int value) { *out = value; }

__global__ void count_up(unsigned* count) { ++*count; }

extern "C" hipError_t launch_count_up(unsigned* count) {
  count_up<<<1, 1>>>(count);
  return hipGetLastError();
}
