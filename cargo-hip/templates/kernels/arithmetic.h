#pragma once

#include <hip/hip_runtime.h>

// Defined in arithmetic.hip: device code can call across files.
__device__ float multiply_add(float a, float x, float y);
