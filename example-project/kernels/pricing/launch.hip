// Layer 3: the host launcher that Rust calls.
#include "pricing.h"

constexpr unsigned kBlocks = 1024;

extern "C" hipError_t pricing_sum_payoffs(const CallOption* option, uint64_t seed, uint64_t paths, double* total) {
  double* sums;  // one for each block, then their total
  hipError_t error = hipMalloc(reinterpret_cast<void**>(&sums), (kBlocks + 1) * sizeof *sums);
  if (error != hipSuccess) return error;

  simulate_paths<<<kBlocks, kBlockSize>>>(*option, seed, paths, sums);
  error = hipGetLastError();
  if (error == hipSuccess) {
    add_up<<<1, kBlockSize>>>(sums, kBlocks, sums + kBlocks);
    error = hipGetLastError();
  }
  if (error == hipSuccess) error = hipMemcpy(total, sums + kBlocks, sizeof *total, hipMemcpyDeviceToHost);

  hipError_t freed = hipFree(sums);
  return error != hipSuccess ? error : freed;
}
