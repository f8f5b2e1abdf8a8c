#include <hip/hip_runtime.h>

#include <cstdint>

enum Plain { kFirst, kSecond = 7 };
enum class Small : int8_t { kLow = -100, kHigh = 100 };
enum class Wide : uint64_t { kTop = ~uint64_t{0} };

struct Point {
  float x, y;
};

struct Base {
  int16_t tag;
};

struct Shape : Base {
  Point corners[2];
  int grid[2][3];
  bool is_closed;
  const double* weights;
  struct {
    uint8_t red, green;
  } colour;
};

struct alignas(64) Line {
  char first;
  alignas(32) int second;
};

struct __attribute__((packed)) Tight {
  uint8_t kind;
  uint64_t value;
};

union Word {
  float number;
  uint32_t bits;
  uint8_t bytes[4];
};

typedef struct {
  int kind;
  union {
    int whole;
    float part;
  };
} Tagged;

struct Link {
  int value;
  const Link* next;
};

__global__ void numbers(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, int64_t g, uint64_t h,
                        size_t i, float j, double k, bool l, double* out) {
  double all[] = {double(a), double(b), double(c), double(d), double(e), double(f),
                  double(g), double(h), double(i), double(j), k,         double(l)};
  for (int at = 0; at < 12; ++at) out[at] = all[at];
}

__global__ void enums(Plain plain, Small small, Wide wide, Small* next, bool* is_top) {
  *next = Small(int(small) + plain);
  *is_top = wide == Wide::kTop;
}

__global__ void grow(char before, Shape shape, Shape* out) {
  shape.tag += before;
  shape.corners[1].y += shape.weights[1];
  shape.grid[1][2] += shape.grid[0][1];
  shape.is_closed = !shape.is_closed;
  shape.colour.green += shape.colour.red;
  *out = shape;
}

__global__ void layouts(char before, Line line, Tight tight, Line* lines, Tight* tights) {
  lines[1].first = line.first + before;
  lines[1].second = line.second + 1;
  tights[1].kind = tight.kind + 1;
  tights[1].value = tight.value + 1;
}

__global__ void unions(Word word, Tagged tagged, Word* out) {
  out[0].bits = word.bytes[3];
  out[1].number = tagged.kind ? tagged.part : float(tagged.whole);
}

__global__ void vectors(uchar2 a, float3 b, int4 c, double2 d, float4* out) {
  out[1] = make_float4(a.x * a.y, b.x + b.z, c.y - c.w, d.x * d.y);
}

__global__ void follow(const Link* link, const void* extra, int* const* totals) {
  int total = *static_cast<const int*>(extra);
  for (; link; link = link->next) total += link->value;
  *totals[0] = total;
}

__constant__ float weights[2];
__device__ Point origin = {1, 2};
__device__ bool flag;
extern __constant__ const int limit;
__constant__ const int limit = 40;

__global__ void weigh(float* out) {
  *out = weights[0] * origin.x + weights[1] * origin.y;
  origin.y += limit;
}

__global__ void spoil_flag() { *reinterpret_cast<volatile uint8_t*>(&flag) = 2; }

__global__ void reverse_in_block(unsigned* values) {
  extern __shared__ unsigned staged[];
  unsigned count = blockDim.x * blockDim.y, own = threadIdx.y * blockDim.x + threadIdx.x;
  unsigned* block = values + (blockIdx.z * gridDim.x + blockIdx.x) * count;
  staged[own] = block[own];
  __syncthreads();
  block[own] = staged[count - 1 - own];
}
