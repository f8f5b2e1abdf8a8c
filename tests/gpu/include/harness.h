#pragma once
#include <hip/hip_runtime.h>

constexpr unsigned kBlocks = 4, kThreads = 64, kValues = kBlocks * kThreads;

static inline __device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Runs a kernel that writes one value for each thread, and copies them to `values`.
static inline hipError_t fill(void (*kernel)(unsigned*), unsigned* values) {
  unsigned* on_device;
  hipError_t error = hipMalloc(reinterpret_cast<void**>(&on_device), kValues * sizeof *values);
  if (error != hipSuccess) return error;
  void* arguments[] = {&on_device};
  error = hipLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(kBlocks), dim3(kThreads), arguments, 0, nullptr);
  if (error == hipSuccess) error = hipMemcpy(values, on_device, kValues * sizeof *values, hipMemcpyDeviceToHost);
  (void)hipFree(on_device);
  return error;
}

// Defines the function by which Rust runs a kernel.
#define LAUNCHER(name, ...) \
  extern "C" hipError_t name(unsigned* values) { return fill(__VA_ARGS__, values); }
