// SPDX-License-Identifier: MIT
// Uses our backend through ggml's public interface, as llama.cpp does, beside the CPU's backend.
// It prints a line of JSON for each case.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum Layout { kPlain, kStrided, kPermuted, kHalves };
enum Loading { kWhole, kInPieces, kReplaced, kPatched };

static ggml_backend_t backends[2];  // Ours comes first, and then the CPU's.

static int Between(int low, int high) { return low + (int)(drand48() * (high - low + 1)); }

static float* Noise(size_t count) {
  float* values = malloc(count * sizeof(float));
  for (size_t i = 0; i < count; ++i) values[i] = drand48() + drand48() + drand48() - 1.5;
  return values;
}

static struct ggml_context* NewContext(void) {
  return ggml_init((struct ggml_init_params){4 << 20, NULL, true});
}

static bool IsClaimed(enum ggml_type type) {
  if (ggml_blck_size(type) == 0) return false;
  struct ggml_context* context = NewContext();
  struct ggml_tensor* weights = ggml_new_tensor_2d(context, type, 256, 64);
  weights->buffer = ggml_backend_alloc_buffer(backends[0], 0);
  struct ggml_tensor* rows = ggml_new_tensor_2d(context, GGML_TYPE_F32, 256, 512);
  const bool claimed = ggml_backend_supports_op(backends[0], ggml_mul_mat(context, weights, rows));
  ggml_backend_buffer_free(weights->buffer);
  ggml_free(context);
  return claimed;
}

static void* Quantised(enum ggml_type type, int depth, int columns) {
  float* values = Noise((size_t)depth * columns);
  void* bytes = malloc(ggml_row_size(type, depth) * columns);
  ggml_quantize_chunk(type, values, bytes, 0, columns, depth, NULL);
  free(values);
  return bytes;
}

static struct ggml_tensor* Weights(ggml_backend_t backend, enum ggml_type type, int depth,
                                   int columns, const char* bytes, enum Loading loading) {
  struct ggml_context* context = NewContext();
  struct ggml_tensor* weights = ggml_new_tensor_2d(context, type, depth, columns);
  ggml_backend_buffer_set_usage(ggml_backend_alloc_ctx_tensors(context, backend),
                                GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  const size_t size = ggml_nbytes(weights), row = weights->nb[1];
  if (loading == kReplaced || loading == kPatched) {
    char* other = Quantised(type, depth, columns);
    if (loading == kPatched) memcpy(other + row, bytes + row, size - row);
    ggml_backend_tensor_set(weights, other, 0, size);
    free(other);
  }
  const size_t first = loading == kInPieces || loading == kPatched ? row : size;
  ggml_backend_tensor_set(weights, bytes, 0, first);
  if (loading == kInPieces) ggml_backend_tensor_set(weights, bytes + first, first, size - first);
  return weights;
}

// Computes `result` with `values` in `input`, and returns it.
static float* Compute(ggml_backend_sched_t scheduler, struct ggml_context* context,
                      struct ggml_tensor* input, const float* values, struct ggml_tensor* result) {
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_set_input(input);
  ggml_build_forward_expand(graph, result);
  ggml_backend_sched_reset(scheduler);
  ggml_backend_sched_alloc_graph(scheduler, graph);
  ggml_backend_tensor_set(input, values, 0, ggml_nbytes(input));
  if (ggml_backend_sched_graph_compute(scheduler, graph) != GGML_STATUS_SUCCESS) exit(3);
  float* output = malloc(ggml_nbytes(result));
  ggml_backend_tensor_get(result, output, 0, ggml_nbytes(result));
  return output;
}

static double Distance(const float* values, const float* wanted, size_t count) {
  double error = 0, size = 0;
  for (size_t i = 0; i < count; ++i) {
    error += pow(values[i] - wanted[i], 2);
    size += pow(wanted[i], 2);
  }
  return sqrt(error / size);
}

static void Product(ggml_backend_sched_t scheduler, enum ggml_type type, int seed) {
  const int block = ggml_blck_size(type), large = seed % 4;
  const int depth = block * Between(1, (large == 1 ? 9000 : 600) / block) + (block == 1 ? 16 : 0);
  const int columns = large == 2 ? Between(8000, 9000) : Between(24, large == 1 ? 80 : 300);
  const int rows = Between(1, large == 3 ? 50 : 3), outer[] = {Between(1, 2), Between(1, 2)};
  const enum Layout layout = type == GGML_TYPE_F16 && seed % 2 ? kHalves : Between(0, 2);
  const enum Loading loading = large == 0 ? seed / 4 % 4 : kWhole;
  // The slowest quantisers are spared most of the columns, which repeat.
  const int distinct = columns < 300 ? columns : 293;
  char *some = Quantised(type, depth, distinct),
       *bytes = malloc(ggml_row_size(type, depth) * columns);
  for (size_t n = 0, size = ggml_row_size(type, depth); n < (size_t)columns; ++n)
    memcpy(bytes + n * size, some + n % distinct * size, size);
  const size_t all_rows = (size_t)rows * outer[0] * outer[1];
  float *values = Noise(all_rows * (depth + 8)), *results[2];
  bool ours = false;
  for (int side = 0; side < 2; ++side) {
    struct ggml_tensor* weights =
        Weights(backends[side], type, depth, columns, bytes, side ? kWhole : loading);
    struct ggml_context* context = NewContext();
    struct ggml_tensor* input =
        layout == kPermuted
            ? ggml_new_tensor_4d(context, GGML_TYPE_F32, depth, outer[0], rows, outer[1])
            : ggml_new_tensor_4d(context, GGML_TYPE_F32, depth + 8 * (layout == kStrided), rows,
                                 outer[0], outer[1]);
    struct ggml_tensor* x = layout == kPermuted ? ggml_permute(context, input, 0, 2, 1, 3)
                            : layout == kHalves ? ggml_cast(context, input, GGML_TYPE_F16)
                            : layout == kStrided
                                ? ggml_view_4d(context, input, depth, rows, outer[0], outer[1],
                                               input->nb[1], input->nb[2], input->nb[3], 16)
                                : input;
    struct ggml_tensor* y = ggml_mul_mat(context, weights, x);
    results[side] = Compute(scheduler, context, input, values, y);
    if (side == 0) ours = ggml_backend_sched_get_tensor_backend(scheduler, y) == backends[0];
    ggml_backend_buffer_free(weights->buffer);
    ggml_free(context);
  }
  printf(
      "{\"type\": \"%s\", \"shape\": [%zu, %d, %d], \"layout\": %d, \"loading\": %d, \"ours\": %d, "
      "\"error\": %g}\n",
      ggml_type_name(type), all_rows, depth, columns, layout, loading, ours,
      Distance(results[0], results[1], all_rows * columns));
  free(some), free(bytes), free(values), free(results[0]), free(results[1]);
}

// Two products of one tensor, which the CPU changes in place between them in some runs.
static void SharedRows(ggml_backend_sched_t scheduler) {
  struct ggml_tensor* weights[2][2];
  for (int i = 0; i < 2; ++i) {
    const char* bytes = Quantised(GGML_TYPE_Q8_0, 64, 64);
    for (int side = 0; side < 2; ++side)
      weights[side][i] = Weights(backends[side], GGML_TYPE_Q8_0, 64, 64, bytes, kWhole);
  }
  float *values = Noise(64 * 8), *results[2][8];
  for (int side = 0; side < 2; ++side) {
    for (int run = 0; run < 8; ++run) {
      struct ggml_context* context = NewContext();
      struct ggml_tensor* input = ggml_new_tensor_1d(context, GGML_TYPE_F32, 64);
      struct ggml_tensor* first = ggml_mul_mat(context, weights[side][0], input);
      struct ggml_tensor* between =
          run % 4 == 2 ? ggml_add_inplace(context, input, first) : ggml_sqr(context, first);
      struct ggml_tensor* y =
          ggml_add(context, between, ggml_mul_mat(context, weights[side][1], input));
      results[side][run] = Compute(scheduler, context, input, values + 64 * run, y);
      ggml_free(context);
    }
  }
  for (int run = 0; run < 8; ++run)
    printf("{\"error\": %g}\n", Distance(results[0][run], results[1][run], 64));
}

static void ReadBack(enum ggml_type type) {
  enum { kDepth = 256, kColumns = 40, kCount = kDepth * kColumns };
  char *bytes = Quantised(type, kDepth, kColumns), back[2 * kCount];
  struct ggml_tensor* weights = Weights(backends[0], type, kDepth, kColumns, bytes, kWhole);
  ggml_backend_tensor_get(weights, back, 0, ggml_nbytes(weights));
  float given[kCount], returned[kCount];
  ggml_get_type_traits(type)->to_float(bytes, given, kCount);
  ggml_get_type_traits(type)->to_float(back, returned, kCount);
  printf("{\"type\": \"%s\", \"error\": %g}\n", ggml_type_name(type),
         Distance(returned, given, kCount));
}

int main(int argc, char** argv) {
  ggml_backend_load_all();
  backends[0] = ggml_backend_init_by_name("ROCKET", NULL);
  backends[1] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
  if (argc < 2 || backends[0] == NULL) return 2;
  ggml_backend_sched_t scheduler = ggml_backend_sched_new(backends, NULL, 2, 2048, false, true);
  if (strcmp(argv[1], "shared") == 0) SharedRows(scheduler);
  for (int type = 0; strcmp(argv[1], "sweep") == 0 && type < GGML_TYPE_COUNT; ++type) {
    srand48(type);
    for (int seed = 0; IsClaimed(type) && seed < atoi(argv[2]); ++seed)
      Product(scheduler, type, seed + 4 * type);
  }
  if (strcmp(argv[1], "read") == 0)
    ReadBack(GGML_TYPE_F16), ReadBack(GGML_TYPE_Q8_0), ReadBack(GGML_TYPE_Q4_0);
  ggml_backend_sched_free(scheduler);
  return 0;
}
