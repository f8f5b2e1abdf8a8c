#pragma once
#include "harness.h"

extern __device__ unsigned tally;
extern __constant__ unsigned weights[4];

__device__ unsigned square(unsigned x);
__device__ unsigned cube(unsigned x);

// No file defines this count, and none lists it as undefined, yet there must be just one.
inline __device__ unsigned next_ticket() {
  static unsigned tickets;
  return atomicAdd(&tickets, 1);
}
