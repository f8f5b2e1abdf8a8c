#include <hip/hip_runtime.h>

namespace algebra {

template <typename T, int N>
struct Row {
  T items[N];
};

template <typename T, int N>
__global__ void sum(Row<T, N> row, T* out) {
  *out = 0;
  for (T item : row.items) *out += item;
}

namespace impl {
__device__ int calls;
__global__ void match(int type, int self, int calls, int launch, Row<float, 3> ref, int* out) {
  *out = type + 10 * self + 100 * calls + 1000 * launch + int(ref.items[2]) + ++impl::calls;
}
}  // namespace impl

}  // namespace algebra

__global__ void twice(int* value) { *value *= 2; }
__global__ void twice(float* value) { *value *= 2; }

extern "C" __global__ void unmangled(int, int* out) { *out = 5; }

struct Flags {
  int low : 3;
};

// Rust cannot hold its parameter, which must not keep the others from having bindings.
__global__ void takes_bit_fields(Flags flags, int* out) { *out = flags.low; }
