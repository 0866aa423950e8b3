// SPDX-License-Identifier: MIT
// Counts what one inference, or one row's product with a language model's weights, costs the CPU in
// user space in its steady state: instructions, system calls and allocations. It needs a clock that
// counts instructions, since single-stepping never gets past a load-exclusive and its store.
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "userspace/api/c/rocket_npu.h"
#include "userspace/device/open.h"
#include "userspace/runtime/linear_engine.h"

namespace {

std::atomic<long> allocations, in_ioctls;

[[noreturn]] void Die(const char* why) {
  std::fprintf(stderr, "error: %s\n", why);
  _exit(1);
}

void Check(rocket_status status) {
  if (status != ROCKET_OK) Die(rocket_last_error());
}

long Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Returns the least of several runs, since an interrupt or the other CPU can only add to the count.
template <typename Work>
long Instructions(Work work) {
  long least = LONG_MAX;
  for (int run = 0; run < 7; ++run) {
    const long start = Now() - in_ioctls;
    work();
    least = std::min(least, Now() - in_ioctls - start);
  }
  return least;
}

bool ClockCountsInstructions() {
#ifdef __aarch64__
  constexpr long kKnown = 200000;
  const long counted = Instructions([] {
    long left = kKnown / 2;
    asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(left) : : "cc");
  });
  return std::abs(counted - kKnown) < kKnown / 100;
#else
  return false;
#endif
}

// It stops before the run whose system calls count, and after it.
[[noreturn]] void Count(const std::function<void()>& run) {
  run();
  allocations = 0;
  const long instructions = Instructions(std::ref(run));
  std::printf("{\"instructions\": %ld, \"allocations\": %ld, ", instructions, allocations.load());
  std::fflush(stdout);
  ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
  const pid_t self = getpid();
  kill(self, SIGUSR1);
  run();
  kill(self, SIGUSR1);
  _exit(0);
}

[[noreturn]] void Multiply(int depth, int columns) {
  rocket::LinearEngine engine([] { return rocket::OpenDevice(""); });
  const auto weights = engine.Pack(depth, columns, [](rocket::cpu::ColumnRequest request) {
    std::ranges::fill(request.weights, 1);
  });
  std::vector<float> row(depth, 1), result(columns);
  Count([&] { engine.Multiply(1, row.data(), {{{weights.get(), result.data()}}}); });
}

[[noreturn]] void Infer(const char* path) {
  rocket_session* session = nullptr;
  Check(rocket_session_open(path, nullptr, ROCKET_ANY_CORE, &session));
  const rocket_model* const model = rocket_session_model(session);
  std::vector<rocket_input> inputs;
  std::vector<rocket_output> outputs;
  while (const rocket_tensor* tensor = rocket_model_input(model, inputs.size()))
    inputs.push_back({std::calloc(tensor->bytes, 1), tensor->bytes});
  while (const rocket_tensor* tensor = rocket_model_output(model, outputs.size()))
    outputs.push_back({std::calloc(tensor->bytes, 1), tensor->bytes});
  Count([&] {
    Check(rocket_session_infer(session, inputs.data(), inputs.size(), outputs.data(),
                               outputs.size()));
  });
}

}  // namespace

// This takes the place of the C library's ioctl().
extern "C" int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  const long start = Now();
  const long result = syscall(SYS_ioctl, fd, request, argument);
  in_ioctls += Now() - start;
  return result;
}

void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) std::abort();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3)
    return std::fputs("usage: host-work MODEL | DEPTH COLUMNS\n", stderr), 2;
  if (!ClockCountsInstructions()) Die("run this in tools/vm --steady-clock");
  const pid_t child = fork();
  if (child == 0 && argc == 2) Infer(argv[1]);
  if (child == 0) Multiply(std::stoi(argv[1]), std::stoi(argv[2]));
  int status = 0;
  const auto wait = [&] { return waitpid(child, &status, 0) == child && WIFSTOPPED(status); };
  if (!wait()) return 1;
  ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD);
  long ioctls = 0, others = 0;
  while (ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) == 0 && wait() &&
         WSTOPSIG(status) == (SIGTRAP | 0x80)) {
    __ptrace_syscall_info call{};
    ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(call), &call);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) continue;
    ioctls += call.entry.nr == SYS_ioctl;
    others += call.entry.nr != SYS_ioctl && call.entry.nr != SYS_kill;
  }
  if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGUSR1) return 1;
  ptrace(PTRACE_DETACH, child, nullptr, nullptr);
  wait();
  std::printf("\"ioctls\": %ld, \"other_calls\": %ld}\n", ioctls, others);
  return status == 0 ? 0 : 1;
}
