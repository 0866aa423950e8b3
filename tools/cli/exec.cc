// SPDX-License-Identifier: MIT
// `rocket exec` runs another program with the hooks that give ONNX Runtime our provider.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/base/usage.h"
#include "userspace/device/open.h"

namespace rocket::cli {
namespace {

constexpr char kPreload[] = "librocket_preload.so";
// A shell gives these statuses to a command that it cannot find, and to one that it cannot run.
constexpr int kExitNotFound = 127;
constexpr int kExitNotRunnable = 126;

// Returns the folder of the provider and its hooks, which were built or installed with `rocket`.
std::filesystem::path HookFolder() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  for (const char* folder :
       {"lib", "lib/rocket-npu", "lib64/rocket-npu", "lib/aarch64-linux-gnu/rocket-npu",
        "lib/x86_64-linux-gnu/rocket-npu"}) {
    if (std::filesystem::exists(prefix / folder / kPreload)) return prefix / folder;
  }
  Fail(ErrorKind::kInput, "{} is not under {}; it is in the package rocket-npu-onnxruntime",
       kPreload, (prefix / "lib").native());
}

// Puts `entry` into a list, before what the variable holds or after it.
void AddToVariable(const char* name, const std::string& entry, bool first) {
  const char* const value = std::getenv(name);
  const std::string old = value == nullptr ? "" : value;
  if ((":" + old + ":").find(":" + entry + ":") != std::string::npos) return;
  setenv(name, (old.empty() ? entry : first ? entry + ":" + old : old + ":" + entry).c_str(), 1);
}

// Returns the counters that the hooked processes will add to. The descriptor stays open for them.
const Usage& InstallHooks() {
  const std::filesystem::path folder = HookFolder();
  Require(folder.native().find_first_of(" :") == std::string::npos,
          "LD_PRELOAD cannot name a file in {}, because of a space or a colon", folder.native());
  // A sanitiser's library must stay the first.
  AddToVariable("LD_PRELOAD", folder / kPreload, false);
  AddToVariable("PYTHONPATH", folder / "site", true);
  const int fd = memfd_create("rocket-usage", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), fd);
  const bool made =
      ftruncate(fd, sizeof(Usage)) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  const Usage* const usage = made ? MapUsage(path.c_str()) : nullptr;
  if (usage == nullptr) Fail(ErrorKind::kInternal, "cannot share memory: {}", std::strerror(errno));
  setenv(kUsageVariable, path.c_str(), 1);
  return *usage;
}

// Runs the command, passes signals on to it, and returns its status as wait() gives it.
int RunCommand(const std::vector<std::string>& command) {
  sigset_t handled, before;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&handled, signal);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &handled, &before);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &before);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  auto words =
      Transformed(command, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  words.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], nullptr, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    fmt::print(stderr, "rocket: error: cannot run {}: {}\n", Printable(command[0]),
               std::strerror(error));
    std::exit(error == ENOENT ? kExitNotFound : kExitNotRunnable);
  }
  for (;;) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&handled, &info);
    // What the terminal sends has reached the command already.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
    // The first process of a container must also reap those that others have left.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
  }
}

Json UsageJson(const Usage& usage) {
  const double macs = usage.npu_macs + usage.cpu_macs;
  return {{"sessions", usage.sessions.load()},
          {"nodes", usage.nodes.load()},
          {"nodes_taken", usage.nodes_taken.load()},
          {"layers_left", usage.layers_left.load()},
          {"runs", usage.runs.load()},
          {"failed_runs", usage.failed_runs.load()},
          {"runs_left", usage.runs_left.load()},
          {"npu_share", macs > 0 ? usage.npu_macs / macs : 0}};
}

std::string UsageText(const Usage& usage) {
  if (usage.sessions == 0) {
    return "nothing ran on the NPU: the command made no ONNX Runtime session that the hooks reach. "
           "They miss a runtime that is linked in or opened with dlopen(), Python with -E, -I or "
           "-S, and what runs under sudo or in a container";
  }
  if (usage.nodes_taken == 0) return "nothing ran on the NPU: every node was left to ONNX Runtime";
  if (usage.runs + usage.failed_runs == 0) return "nothing ran on the NPU: no partition was run";
  std::string text = fmt::format(
      "{} run(s) of partitions, in {} session(s), did {:.1f}% of their multiply-accumulates on the "
      "NPU",
      usage.runs.load(), usage.sessions.load(), 100 * UsageJson(usage)["npu_share"].get<double>());
  if (usage.layers_left > 0)
    text += fmt::format("; {} layer(s) were left to ONNX Runtime", usage.layers_left.load());
  if (usage.runs_left > 0)
    text += fmt::format("; ONNX Runtime took over {} run(s)", usage.runs_left.load());
  if (usage.failed_runs > 0) text += fmt::format("; {} run(s) failed", usage.failed_runs.load());
  return text;
}

}  // namespace

int Exec(const Options& options) {
  if (!options.device.empty()) setenv("ROCKET_DEVICE", options.device.c_str(), 1);
  // The sim is far slower than the CPU, so a program gets it only if it is asked for.
  std::string why_no_npu;
  try {
    OpenDevice("");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    why_no_npu = Printable(error.what());
    fmt::print(stderr, "rocket: {}. The command runs without the NPU.\n", why_no_npu);
  }
  const Usage none{};
  const Usage& usage = why_no_npu.empty() ? InstallHooks() : none;
  const int status = RunCommand(options.command);
  // Standard output is the command's, and whoever read standard error may have gone.
  std::signal(SIGPIPE, SIG_IGN);
  if (options.json) {
    std::fprintf(stderr, "%s\n", UsageJson(usage).dump().c_str());
  } else if (why_no_npu.empty()) {
    std::fprintf(stderr, "rocket: %s\n", UsageText(usage).c_str());
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  // A shell or a service manager tells a command that a signal has ended from one that has failed.
  const int signal = WTERMSIG(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, signal);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &own, nullptr);
  raise(signal);
  return 128 + signal;
}

}  // namespace rocket::cli
