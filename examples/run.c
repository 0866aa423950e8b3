/* SPDX-License-Identifier: MIT */
/* run MODEL <INPUTS >OUTPUTS: runs a network on raw bytes, one tensor after another. */
#include <rocket_npu.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_TENSORS = 16 };

static void check(int ok, const char* message) {
  if (ok) return;
  fprintf(stderr, "run: %s\n", message ? message : rocket_last_error());
  exit(1);
}

static void* allocate(const rocket_tensor* tensor, size_t index) {
  check(index < MOST_TENSORS, "the model has too many tensors");
  void* data = malloc(tensor->bytes);
  check(data != NULL, "out of memory");
  return data;
}

int main(int argc, char** argv) {
  check(argc == 2, "usage: run MODEL <INPUTS >OUTPUTS");

  rocket_model* model;
  rocket_session* session;
  check(rocket_model_open(argv[1], NULL, &model) == ROCKET_OK, NULL);
  check(rocket_session_create(model, ROCKET_ANY_CORE, &session) == ROCKET_OK, NULL);

  const rocket_tensor* tensor;
  rocket_input inputs[MOST_TENSORS];
  size_t input_count = 0;
  while ((tensor = rocket_model_input(model, input_count))) {
    void* data = allocate(tensor, input_count);
    check(fread(data, tensor->bytes, 1, stdin) == 1, "the input is too short");
    inputs[input_count++] = (rocket_input){data, tensor->bytes};
  }
  rocket_output outputs[MOST_TENSORS];
  size_t output_count = 0;
  while ((tensor = rocket_model_output(model, output_count))) {
    void* data = allocate(tensor, output_count);
    outputs[output_count++] = (rocket_output){data, tensor->bytes};
  }

  check(rocket_session_infer(session, inputs, input_count, outputs, output_count) == ROCKET_OK,
        NULL);
  for (size_t i = 0; i < output_count; ++i) {
    check(fwrite(outputs[i].data, outputs[i].size, 1, stdout) == 1, "cannot write the output");
    free(outputs[i].data);
  }

  for (size_t i = 0; i < input_count; ++i) free((void*)inputs[i].data);
  rocket_session_close(session);
  rocket_model_close(model);
  return 0;
}
