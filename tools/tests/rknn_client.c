// SPDX-License-Identifier: MIT
// usage: client MODEL INPUT OUTPUT
// Runs a model on a file of pixels, once with copies and once on bound memory, and writes its first
// output as floats. The status is minus the code of the call that failed.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rknn_matmul_api.h"

// Programs that were built with another header rely on these.
_Static_assert(sizeof(rknn_tensor_attr) == 376 && offsetof(rknn_tensor_attr, w_stride) == 360, "");
_Static_assert(sizeof(rknn_input) == 32 && sizeof(rknn_output) == 24, "");
_Static_assert(sizeof(rknn_tensor_mem) == 40 && sizeof(rknn_mem_size) == 64, "");
_Static_assert(sizeof(rknn_input_range) == 33040 && sizeof(rknn_run_extend) == 24, "");
_Static_assert(sizeof(rknn_matmul_info) == 64 && sizeof(rknn_matmul_io_attr) == 996, "");
_Static_assert(sizeof(rknn_quant_params) == 288, "");

static void Check(int code) {
  if (code != RKNN_SUCC) exit(-code);
}

int main(int argc, char** argv) {
  if (argc != 4) return 100;
  rknn_context context;
  Check(rknn_init(&context, argv[1], 0, 0, NULL));
  rknn_tensor_attr in = {0}, out = {0};
  Check(rknn_query(context, RKNN_QUERY_INPUT_ATTR, &in, sizeof(in)));
  Check(rknn_query(context, RKNN_QUERY_OUTPUT_ATTR, &out, sizeof(out)));

  char* const pixels = malloc(in.n_elems);
  FILE* const source = fopen(argv[2], "rb");
  if (source == NULL || fread(pixels, 1, in.n_elems, source) != in.n_elems) return 101;
  rknn_input input = {
      .buf = pixels, .size = in.n_elems, .type = RKNN_TENSOR_UINT8, .fmt = RKNN_TENSOR_NHWC};
  rknn_output output = {.want_float = 1};
  Check(rknn_inputs_set(context, 1, &input));
  Check(rknn_run(context, NULL));
  Check(rknn_outputs_get(context, 1, &output, NULL));

  rknn_tensor_mem* const frame = rknn_create_mem(context, in.size_with_stride);
  rknn_tensor_mem* const result = rknn_create_mem(context, output.size);
  in.type = RKNN_TENSOR_UINT8;
  out.type = RKNN_TENSOR_FLOAT32;
  Check(rknn_set_io_mem(context, frame, &in));
  Check(rknn_set_io_mem(context, result, &out));
  const size_t row = in.dims[2] * in.dims[3], pitch = in.w_stride * in.dims[3];
  for (size_t y = 0; y < in.dims[1]; ++y)
    memcpy((char*)frame->virt_addr + y * pitch, pixels + y * row, row);
  Check(rknn_run(context, NULL));
  if (memcmp(result->virt_addr, output.buf, output.size) != 0) return 102;

  FILE* const target = fopen(argv[3], "wb");
  if (target == NULL || fwrite(output.buf, 1, output.size, target) != output.size) return 103;
  Check(rknn_outputs_release(context, 1, &output));
  Check(rknn_destroy_mem(context, frame));
  Check(rknn_destroy_mem(context, result));
  Check(rknn_destroy(context));
  return fclose(target);
}
