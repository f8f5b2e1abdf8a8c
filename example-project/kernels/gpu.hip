// What Rust asks of the runtime. On NVIDIA, HIP's functions exist only in its headers.
#include "mailbox.h"
#include "pricing.h"

#include <cstdio>

extern "C" const char* gpu_error_text(hipError_t error) { return hipGetErrorString(error); }

extern "C" hipError_t gpu_name(char* name, size_t size) {
  int count = 0;
  hipError_t error = hipGetDeviceCount(&count);
  if (error != hipSuccess) return error;
  if (count == 0) return hipErrorNoDevice;
  hipDeviceProp_t properties;
  error = hipGetDeviceProperties(&properties, 0);
  if (error == hipSuccess) snprintf(name, size, "%s", properties.name);
  return error;
}

struct Kernel {
  const char* name;
  const void* address;
};

// Taking each address means that naming a kernel which the program lacks fails the link.
#define KERNEL(name) {#name, reinterpret_cast<const void*>(name)}

extern "C" const Kernel* gpu_kernels(size_t* count) {
  static const Kernel kernels[] = {KERNEL(simulate_paths), KERNEL(add_up), KERNEL(answer_requests), KERNEL(do_nothing)};
  *count = sizeof kernels / sizeof *kernels;
  return kernels;
}
