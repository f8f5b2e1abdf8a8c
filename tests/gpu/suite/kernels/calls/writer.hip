#include "calls.h"

__global__ void add_weights(unsigned*) { atomicAdd(&tally, weights[thread_index() % 4]); }

LAUNCHER(launch_add_weights, add_weights)
