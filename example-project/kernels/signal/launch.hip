#include "mailbox.h"

// Starts the kernel and returns while it runs.
extern "C" hipError_t signal_start(Mailbox** mailbox, uint64_t poll_limit) {
  // hipHostMallocCoherent asks for fine-grained memory.
  hipError_t error =
      hipHostMalloc(reinterpret_cast<void**>(mailbox), sizeof(Mailbox), hipHostMallocCoherent | hipHostMallocMapped);
  if (error != hipSuccess) return error;
  **mailbox = {};

  void* on_device;
  error = hipHostGetDevicePointer(&on_device, *mailbox, 0);
  if (error == hipSuccess) {
    answer_requests<<<1, 1>>>(static_cast<Mailbox*>(on_device), poll_limit);
    error = hipGetLastError();
  }
  if (error != hipSuccess) (void)hipHostFree(*mailbox);
  return error;
}

// Waits for the kernel to end, and frees the mailbox.
extern "C" hipError_t signal_finish(Mailbox* mailbox, Outcome* outcome) {
  hipError_t error = hipDeviceSynchronize();
  *outcome = mailbox->outcome;
  hipError_t freed = hipHostFree(mailbox);
  return error != hipSuccess ? error : freed;
}

extern "C" hipError_t signal_launch_and_wait() {
  do_nothing<<<1, 1>>>();
  hipError_t error = hipGetLastError();
  return error != hipSuccess ? error : hipDeviceSynchronize();
}
