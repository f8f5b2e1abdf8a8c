// Runs operations on ggml's HIP and CPU back ends, and prints how far apart the results are.
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-cpu.h"
#include "ggml-cuda.h"

using Operation = std::function<ggml_tensor*(ggml_context*)>;

constexpr int kColumns = 320, kRows = 7;

static ggml_tensor* matrix(ggml_context* c, ggml_type type = GGML_TYPE_F32, int rows = kRows) {
  return ggml_new_tensor_2d(c, type, kColumns, rows);
}

static void fill(ggml_tensor* tensor, std::mt19937& random) {
  std::vector<char> bytes(ggml_nbytes(tensor));
  if (tensor->type == GGML_TYPE_I32) {
    for (int i = 0; i < ggml_nelements(tensor); i++) reinterpret_cast<int*>(bytes.data())[i] = random() % kRows;
  } else {
    std::vector<float> values(ggml_nelements(tensor));
    for (float& value : values) value = std::uniform_real_distribution<float>(-2, 2)(random);
    ggml_quantize_chunk(tensor->type, values.data(), bytes.data(), 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
  }
  ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
}

static std::vector<double> compute(ggml_backend_t backend, const Operation& operation) {
  ggml_context* context = ggml_init({16 << 20, nullptr, /*no_alloc=*/true});
  ggml_tensor* result = operation(context);
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, result);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
  std::mt19937 random(1);
  for (ggml_tensor* it = ggml_get_first_tensor(context); it; it = ggml_get_next_tensor(context, it)) fill(it, random);
  GGML_ASSERT(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS);

  std::vector<char> bytes(ggml_nbytes(result));
  ggml_backend_tensor_get(result, bytes.data(), 0, bytes.size());
  std::vector<double> values;
  for (int i = 0; i < ggml_nelements(result); i++) {
    if (result->type == GGML_TYPE_I32) values.push_back(reinterpret_cast<int*>(bytes.data())[i]);
    else values.push_back(reinterpret_cast<float*>(bytes.data())[i]);
  }
  ggml_backend_buffer_free(buffer);
  ggml_free(context);
  return values;
}

static Operation get_rows(ggml_type type) {
  return [type](ggml_context* c) {
    ggml_tensor* table = matrix(c, type);
    return ggml_get_rows(c, table, ggml_new_tensor_1d(c, GGML_TYPE_I32, 5));
  };
}

extern "C" void compare_back_ends() {
  const std::pair<const char*, Operation> operations[] = {
      {"acc", [](auto* c) { auto* a = matrix(c); return ggml_acc(c, a, matrix(c, GGML_TYPE_F32, 2), a->nb[1], a->nb[2], a->nb[3], 0); }},
      {"argmax", [](auto* c) { return ggml_argmax(c, matrix(c)); }},
      {"diag", [](auto* c) { return ggml_diag(c, ggml_new_tensor_1d(c, GGML_TYPE_F32, 33)); }},
      {"get_rows,f16", get_rows(GGML_TYPE_F16)},
      {"get_rows,q4_0", get_rows(GGML_TYPE_Q4_0)},
      {"get_rows,q8_0", get_rows(GGML_TYPE_Q8_0)},
      {"l2_norm", [](auto* c) { return ggml_l2_norm(c, matrix(c), 1e-6f); }},
      {"norm", [](auto* c) { return ggml_norm(c, matrix(c), 1e-6f); }},
      {"pad", [](auto* c) { return ggml_pad(c, matrix(c), 3, 2, 0, 0); }},
      {"rms_norm", [](auto* c) { return ggml_rms_norm(c, matrix(c), 1e-6f); }},
      {"soft_max", [](auto* c) { return ggml_soft_max(c, matrix(c)); }},
      {"tri", [](auto* c) { return ggml_tri(c, ggml_new_tensor_2d(c, GGML_TYPE_F32, 33, 33), GGML_TRI_TYPE_LOWER); }},
  };
  ggml_backend_t gpu = ggml_backend_cuda_init(0), cpu = ggml_backend_cpu_init();
  GGML_ASSERT(gpu && cpu);
  for (const auto& [name, operation] : operations) {
    const std::vector<double> found = compute(gpu, operation), wanted = compute(cpu, operation);
    double error = 0, total = 0;
    for (size_t i = 0; i < wanted.size(); i++) {
      error += std::pow(found[i] - wanted[i], 2);
      total += std::pow(wanted[i], 2);
    }
    std::printf("%s %g\n", name, error / total);
  }
}
