#include "calls.h"

static __global__ void draw(unsigned* values) { values[thread_index()] = next_ticket(); }

LAUNCHER(launch_second_draw, draw)
