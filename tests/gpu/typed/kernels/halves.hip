#include <hip/hip_runtime.h>

#ifdef __HIP_PLATFORM_NVIDIA__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using Bfloat = __nv_bfloat16;
#else
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
using Bfloat = hip_bfloat16;
#endif

__global__ void halves(__half a, __half2 b, Bfloat c, __half* sum, Bfloat* product) {
  *sum = __float2half(__half2float(a) + __high2float(b));
  *product = Bfloat(float(c) * __low2float(b));
}
