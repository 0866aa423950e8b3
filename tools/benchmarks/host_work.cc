// SPDX-License-Identifier: MIT
// Counts what one inference in its steady state costs the CPU in user space, through the C library:
// instructions and system calls by stepping through it, and allocations.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "userspace/runtime/rocket_npu.h"

namespace {

std::atomic<long> allocations;

void Check(rocket_status status) {
  if (status == ROCKET_OK) return;
  std::fprintf(stderr, "error: %s\n", rocket_last_error());
  _exit(1);
}

// It stops before the run that counts, and after it.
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
  const auto run = [&] {
    Check(rocket_session_infer(session, inputs.data(), inputs.size(), outputs.data(),
                               outputs.size()));
  };
  run();
  ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
  const pid_t self = getpid();
  allocations = 0;
  kill(self, SIGUSR1);
  run();
  kill(self, SIGUSR1);
  std::printf("\"allocations\": %ld, ", allocations.load());
  std::fflush(stdout);
  _exit(0);
}

// The number of the call that the next instruction makes, or -1.
long NextCall([[maybe_unused]] pid_t child) {
#ifdef __aarch64__
  constexpr uint32_t kSupervisorCall = 0xd4000001;
  user_regs_struct registers{};
  iovec place{&registers, sizeof(registers)};
  ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &place);
  if (static_cast<uint32_t>(ptrace(PTRACE_PEEKTEXT, child, registers.pc, nullptr)) ==
      kSupervisorCall)
    return registers.regs[8];
#endif
  return -1;
}

}  // namespace

void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) std::abort();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

int main(int argc, char** argv) {
  if (argc != 2) return std::fputs("usage: host-work MODEL, on AArch64\n", stderr), 2;
  std::printf("{");
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) Infer(argv[1]);
  int status = 0;
  const auto wait = [&] { return waitpid(child, &status, 0) == child && WIFSTOPPED(status); };
  long instructions = 0, ioctls = 0, others = 0;
  for (bool stepping = wait(); stepping; stepping = wait() && WSTOPSIG(status) == SIGTRAP) {
    const long call = NextCall(child);
    ++instructions;
    ioctls += call == SYS_ioctl;
    others += call >= 0 && call != SYS_ioctl && call != SYS_kill;
    ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr);
  }
  if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGUSR1) return 1;
  ptrace(PTRACE_DETACH, child, nullptr, nullptr);
  wait();
  std::printf("\"instructions\": %ld, \"ioctls\": %ld, \"other_calls\": %ld}\n", instructions,
              ioctls, others);
  return status == 0 ? 0 : 1;
}
