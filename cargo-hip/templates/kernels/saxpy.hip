#include <hip/hip_runtime.h>

#include "arithmetic.h"

#define TRY(call)                                                \
  do {                                                           \
    hipError_t status = (call);                                  \
    if (status != hipSuccess) return hipGetErrorString(status);  \
  } while (0)

namespace {

struct DeviceArray {
  float* data = nullptr;
  ~DeviceArray() { (void)hipFree(data); }
};

}  // namespace

__global__ void saxpy(float a, const float* x, float* y, size_t n) {
  size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    y[i] = multiply_add(a, x[i], y[i]);
  }
}

extern "C" int gpu_count() {
  int count = 0;
  return hipGetDeviceCount(&count) == hipSuccess ? count : 0;
}

// Gives null, or the runtime's words for what went wrong.
extern "C" const char* gpu_saxpy(float a, const float* x, float* y, size_t n) {
  size_t bytes = n * sizeof(float);
  DeviceArray device_x, device_y;
  TRY(hipMalloc(&device_x.data, bytes));
  TRY(hipMalloc(&device_y.data, bytes));
  TRY(hipMemcpy(device_x.data, x, bytes, hipMemcpyHostToDevice));
  TRY(hipMemcpy(device_y.data, y, bytes, hipMemcpyHostToDevice));
  saxpy<<<1024, 256>>>(a, device_x.data, device_y.data, n);
  TRY(hipGetLastError());
  TRY(hipMemcpy(y, device_y.data, bytes, hipMemcpyDeviceToHost));
  return nullptr;
}
