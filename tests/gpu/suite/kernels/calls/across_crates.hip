#include "calls.h"

#include <counter.h>

__global__ void triangulars(unsigned* values) { values[thread_index()] = triangular(thread_index()); }
__global__ void add_ten_each(unsigned*) { counter_add(10); }
__global__ void copy_counter(unsigned* values) { values[thread_index()] = counter_total; }

LAUNCHER(launch_triangulars, triangulars)
LAUNCHER(launch_add_ten_each, add_ten_each)
LAUNCHER(launch_copy_counter, copy_counter)
