/* SPDX-License-Identifier: MIT */
/*
 * forking MODEL: children use a session while a thread of their parent does, each with an input of
 * its own. The last child starts only when the parent has closed the session.
 */
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rocket_npu.h"

enum { kChildren = 3, kMostBytes = 1 << 16 };

static rocket_session* session;
static unsigned char expected[kChildren + 1][kMostBytes];
static atomic_bool done;

static void infer(int seed, unsigned char* result) {
  unsigned char data[kMostBytes];
  const rocket_input input = {data, rocket_session_input_size(session, 0)};
  const rocket_output output = {result, rocket_session_output_size(session, 0)};
  for (size_t i = 0; i < sizeof(data); ++i) data[i] = i * seed * 37;
  assert(rocket_session_infer(session, &input, 1, &output, 1) == ROCKET_OK);
}

static void check(int seed) {
  unsigned char result[kMostBytes] = {0};
  infer(seed, result);
  assert(memcmp(result, expected[seed], kMostBytes) == 0);
}

static void* repeat(void* unused) {
  while (!done) check(0);
  return unused;
}

static void wait_for_child(void) {
  int status;
  assert(wait(&status) > 0 && status == 0);
}

int main(int argc, char** argv) {
  int gate[2];
  pthread_t thread;
  assert(argc == 2 && pipe(gate) == 0);
  assert(rocket_session_open(argv[1], NULL, ROCKET_ANY_CORE, &session) == ROCKET_OK);
  for (int seed = 0; seed <= kChildren; ++seed) infer(seed, expected[seed]);
  assert(memcmp(expected[0], expected[1], kMostBytes) != 0);
  assert(pthread_create(&thread, NULL, repeat, NULL) == 0);
  for (int seed = 1; seed <= kChildren; ++seed) {
    if (fork() != 0) continue;
    char go;
    alarm(100);
    assert(seed < kChildren || read(gate[0], &go, 1) == 1);
    for (int run = 0; run < 3; ++run) check(seed);
    rocket_session_close(session);
    _exit(0);
  }
  for (int child = 1; child < kChildren; ++child) wait_for_child();
  done = 1;
  assert(pthread_join(thread, NULL) == 0);
  check(0);
  rocket_session_close(session);
  assert(write(gate[1], "", 1) == 1);
  wait_for_child();
  return 0;
}
