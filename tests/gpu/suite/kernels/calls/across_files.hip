#include "calls.h"

__global__ void squares(unsigned* values) { values[thread_index()] = square(thread_index()); }

__global__ void by_pointer(unsigned* values) {
  unsigned (*volatile power)(unsigned) = thread_index() % 2 ? cube : square;
  values[thread_index()] = power(thread_index());
}

LAUNCHER(launch_squares, squares)
LAUNCHER(launch_by_pointer, by_pointer)
