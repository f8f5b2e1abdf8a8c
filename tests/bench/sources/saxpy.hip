#include <hip/hip_runtime.h>

constexpr float kBias = 0.0f;

__global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i] + kBias;
}

extern "C" int launch_saxpy(float a, const float* x, float* y, int n) {
  saxpy<<<(n + 255) / 256, 256>>>(a, x, y, n);
  return hipGetLastError();
}
