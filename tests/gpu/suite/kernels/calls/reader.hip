#include "calls.h"

__global__ void copy_tally(unsigned* values) { values[thread_index()] = tally; }

LAUNCHER(launch_copy_tally, copy_tally)
