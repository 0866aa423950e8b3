// SPDX-License-Identifier: MIT
// If a process forks while another thread initialises a function's static variable, the child waits
// for that thread for ever. The shared libraries are linked with --wrap for the C++ ABI's three
// guard functions, so that fork() waits for the initialisation instead.
#include <pthread.h>

#include <mutex>

namespace {

std::mutex initialising;
thread_local int depth = 0;  // One initialiser may reach another.

void Enter() {
  if (depth++ == 0) initialising.lock();
}

void Leave() {
  if (--depth == 0) initialising.unlock();
}

[[gnu::constructor]] void WatchForks() { pthread_atfork(Enter, Leave, Leave); }

}  // namespace

extern "C" {

int __real___cxa_guard_acquire(void* guard);
void __real___cxa_guard_release(void* guard);
void __real___cxa_guard_abort(void* guard);

int __wrap___cxa_guard_acquire(void* guard) {
  Enter();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) Leave();
  return must_initialise;
}

void __wrap___cxa_guard_release(void* guard) {
  __real___cxa_guard_release(guard);
  Leave();
}

void __wrap___cxa_guard_abort(void* guard) {
  __real___cxa_guard_abort(guard);
  Leave();
}

}  // extern "C"
