// hip-launch has only device memory. On NVIDIA, HIP's functions exist only in its headers, so Rust
// reaches these through C++.
#include "mailbox.h"

// Returns null if there is no such memory.
extern "C" Mailbox* mailbox_allocate(Mailbox** on_device) {
  void* on_host = nullptr;
  // hipHostMallocCoherent asks for fine-grained memory.
  if (hipHostMalloc(&on_host, sizeof(Mailbox), hipHostMallocCoherent | hipHostMallocMapped) != hipSuccess) return nullptr;
  if (hipHostGetDevicePointer(reinterpret_cast<void**>(on_device), on_host, 0) != hipSuccess) {
    (void)hipHostFree(on_host);
    return nullptr;
  }
  return static_cast<Mailbox*>(on_host);
}

extern "C" void mailbox_free(Mailbox* mailbox) { (void)hipHostFree(mailbox); }
