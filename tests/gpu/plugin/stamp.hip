#include "harness.h"

// The host program and both plug-ins define this kernel under the same name.
__global__ void stamp(unsigned* values) { values[thread_index()] = STAMP + thread_index(); }

LAUNCHER(launch_stamp, stamp)
