#pragma once
#include <hip/hip_runtime.h>

#include <rocprim/rocprim.hpp>
