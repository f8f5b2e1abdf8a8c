#include "harness.h"

namespace TWIN {
__device__ unsigned scale(unsigned x) { return FACTOR * x; }
}
