// SPDX-License-Identifier: MIT
// `rocket exec` runs another program with the hooks that give ONNX Runtime our provider and ggml
// our backend, or with our stand-ins for the vendor's libraries.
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
constexpr char kGgml[] = "libggml-rocket.so";
constexpr char kRedirect[] = "rknn/librocket_redirect.so";
// A shell gives these statuses to a command that it cannot find, and to one that it cannot run.
constexpr int kExitNotFound = 127;
constexpr int kExitNotRunnable = 126;

std::filesystem::path Prefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

// Returns the path of one of the hooks that were built or installed with `rocket`, if it is there.
std::optional<std::filesystem::path> FindHook(const char* name) {
  for (const char* folder :
       {"lib", "lib/rocket-npu", "lib64/rocket-npu", "lib/aarch64-linux-gnu/rocket-npu",
        "lib/x86_64-linux-gnu/rocket-npu"}) {
    std::filesystem::path path = Prefix() / folder / name;
    if (!std::filesystem::exists(path)) continue;
    Require(path.native().find_first_of(" :") == std::string::npos,
            "the dynamic loader cannot be told of {}, because of a space or a colon",
            path.native());
    return path;
  }
  return std::nullopt;
}

// Puts `entry` into a list, before what the variable holds or after it.
void AddToVariable(const char* name, const std::string& entry, bool first) {
  const char* const value = std::getenv(name);
  const std::string old = value == nullptr ? "" : value;
  if ((":" + old + ":").find(":" + entry + ":") != std::string::npos) return;
  setenv(name, (old.empty() ? entry : first ? entry + ":" + old : old + ":" + entry).c_str(), 1);
}

void InstallHooks(bool rknn) {
  const char* const needed = rknn ? kRedirect : FindHook(kGgml) ? kGgml : kPreload;
  Require(FindHook(needed).has_value(), "{} is not under {}; it is in the package rocket-npu-{}",
          needed, (Prefix() / "lib").native(),
          rknn ? "rknn" : "onnxruntime, and llama.cpp's backend in rocket-npu-ggml");
  if (const auto backend = FindHook(kGgml)) {
    setenv("GGML_BACKEND_PATH", backend->c_str(), 1);
    // Some builds of llama.cpp look at that only when an option needs the list of backends. This
    // one does, and matches no tensor.
    setenv("LLAMA_ARG_OVERRIDE_TENSOR", "^$=CPU", 0);
    // Layers that go to a GPU never reach us. If a user names us as the device, llama.cpp would
    // give us their cache too, which only the CPU can work on.
    setenv("LLAMA_ARG_DEVICE", "none", 0);
    setenv("LLAMA_ARG_KV_OFFLOAD", "0", 0);
  }
  if (const auto preload = FindHook(kPreload)) {
    // A sanitiser's library must stay the first.
    AddToVariable("LD_PRELOAD", *preload, false);
    AddToVariable("PYTHONPATH", preload->parent_path() / "site", true);
  }
  if (const auto redirect = rknn ? FindHook(kRedirect) : std::nullopt) {
    AddToVariable("LD_AUDIT", *redirect, true);
    // This serves what searches by itself, such as Python's find_library(), and C libraries that
    // have no auditing.
    AddToVariable("LD_LIBRARY_PATH", redirect->parent_path(), true);
    AddToVariable("PYTHONPATH", redirect->parent_path() / "python", true);
  }
}

// Returns the counters that the hooked processes will add to. The descriptor stays open for them.
const Usage& ShareUsage() {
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
          {"contexts", usage.contexts.load()},
          {"nodes", usage.nodes.load()},
          {"nodes_taken", usage.nodes_taken.load()},
          {"layers_left", usage.layers_left.load()},
          {"runs", usage.runs.load()},
          {"failed_runs", usage.failed_runs.load()},
          {"runs_left", usage.runs_left.load()},
          {"npu_share", macs > 0 ? usage.npu_macs / macs : 0},
          {"ggml",
           {{"hosts", usage.ggml_hosts.load()},
            {"matrices", usage.matrices.load()},
            {"matrices_left", usage.matrices_left.load()},
            {"products", usage.products.load()},
            {"submits", usage.submits.load()},
            {"packed_bytes", usage.packed_bytes.load()},
            {"device_bytes", usage.device_bytes.load()}}}};
}

std::string GgmlText(const Usage& usage) {
  if (usage.ggml_hosts == 0) return "nothing ran on the NPU: ggml could not use our backend";
  std::string text = usage.products == 0
                         ? "nothing ran on the NPU: ggml loaded our backend, but gave it no product"
                         : fmt::format(
                               "{} product(s) with {} matrices of weights ({} MiB) ran on the NPU, "
                               "in {} submit(s)",
                               usage.products.load(), usage.matrices.load(),
                               usage.packed_bytes >> 20, usage.submits.load());
  text += fmt::format("; {} matrices were left to the CPU", usage.matrices_left.load());
  if (usage.failed_runs > 0) text += fmt::format("; {} call(s) failed", usage.failed_runs.load());
  return text;
}

std::string UsageText(const Usage& usage, bool rknn) {
  if (usage.ggml_hosts + usage.ggml_refused > 0 && usage.sessions + usage.contexts == 0)
    return GgmlText(usage);
  if (rknn && usage.sessions + usage.contexts == 0)
    return "nothing ran on the NPU: the command opened no model through librknnrt.so, rknnlite or "
           "ONNX Runtime";
  if (usage.sessions + usage.contexts == 0) {
    return "nothing ran on the NPU: the command made no ONNX Runtime session that the hooks reach, "
           "and loaded no backend of ggml. They miss a runtime that is linked in or opened with "
           "dlopen(), Python with -E, -I or "
           "-S, and what runs under sudo or in a container. For Rockchip's API, add --rknn";
  }
  if (usage.nodes_taken + usage.contexts == 0)
    return "nothing ran on the NPU: every node was left to ONNX Runtime";
  const char* const unit = usage.contexts > 0 ? "model" : "partition";
  if (usage.runs + usage.failed_runs == 0)
    return fmt::format("nothing ran on the NPU: no {} was run", unit);
  std::string text = fmt::format(
      "{} run(s) of {}s, in {} session(s), did {:.1f}% of their multiply-accumulates on the "
      "NPU",
      usage.runs.load(), unit, usage.sessions + usage.contexts,
      100 * UsageJson(usage)["npu_share"].get<double>());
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
  if (why_no_npu.empty()) InstallHooks(options.rknn);
  const Usage& usage = why_no_npu.empty() ? ShareUsage() : none;
  const int status = RunCommand(options.command);
  // Standard output is the command's, and whoever read standard error may have gone.
  std::signal(SIGPIPE, SIG_IGN);
  if (options.json) {
    std::fprintf(stderr, "%s\n", UsageJson(usage).dump().c_str());
  } else if (why_no_npu.empty()) {
    std::fprintf(stderr, "rocket: %s\n", UsageText(usage, options.rknn).c_str());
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
