/* SPDX-License-Identifier: MIT */
/* example MODEL <INPUT >OUTPUT: runs a network on raw bytes. */
#include <rocket_npu.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int ok, const char* message) {
  if (ok) return;
  fprintf(stderr, "example: %s\n", message ? message : rocket_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  check(argc == 2, "usage: example MODEL <INPUT >OUTPUT");

  rocket_session* session;
  check(rocket_session_open(argv[1], NULL, ROCKET_ANY_CORE, &session) == ROCKET_OK, NULL);

  const size_t input_size = rocket_session_input_size(session, 0);
  const size_t output_size = rocket_session_output_size(session, 0);
  void* input = malloc(input_size);
  void* output = malloc(output_size);
  check(input && output, "out of memory");
  check(fread(input, input_size, 1, stdin) == 1, "the input is too short");

  check(rocket_session_set_input(session, 0, input, input_size) == ROCKET_OK, NULL);
  check(rocket_session_run(session) == ROCKET_OK, NULL);
  check(rocket_session_get_output(session, 0, output, output_size) == ROCKET_OK, NULL);
  check(fwrite(output, output_size, 1, stdout) == 1, "cannot write the output");

  free(input);
  free(output);
  rocket_session_close(session);
  return 0;
}
