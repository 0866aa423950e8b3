// SPDX-License-Identifier: MIT
// Fails each allocation of each way into the driver in turn, by the kernel's fault injection.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tools/machine/rig/rig.h"

namespace rocket::selftest::rig {
namespace {

// Fails one of a thread's coming allocations.
class Trap {
 public:
  explicit Trap(const std::string& thread)
      : file_(open(("/proc/" + thread + "/fail-nth").c_str(), O_RDWR | O_CLOEXEC)) {}

  bool Arm(int nth) const {
    const std::string text = std::to_string(nth);
    return pwrite(file_.get(), text.data(), text.size(), 0) > 0;
  }

  // Returns whether an allocation was made to fail.
  bool Disarm() const {
    char left[16] = {};
    const bool sprung = pread(file_.get(), left, sizeof(left) - 1, 0) > 0 && left[0] == '0';
    Arm(0);
    return sprung;
  }

 private:
  FileDescriptor file_;
};

// `call` returns 0 or an error, and `after` is told which. It ends when a call meets no failure.
void FailEach(Context& context, const char* name, const std::function<int()>& call,
              const std::function<void(int)>& after) {
  const Trap trap("thread-self");
  int refused = 0;
  for (int nth = 1;; ++nth) {
    Require(trap.Arm(nth), "this kernel has no fault injection");
    const int error = call();
    const bool sprung = trap.Disarm();
    after(error);
    refused += error != 0;
    if (sprung) continue;
    context.Note(
        fmt::format("{}: {} allocations failed, and {} calls with them", name, nth - 1, refused));
    context.Check(error == 0 && refused > 0, "{} never failed, or fails anyway", name);
    return;
  }
}

// `make` returns the call's arguments. It runs outside the trap, on a new file, so that tables have
// to grow each time. `queues` says that the call queues the job.
template <typename Make, typename Args = std::invoke_result_t<Make, Client&, RawJob&>>
void FailEachOf(Context& context, bool queues, const Make& make,
                Request request = RequestFor(Args{})) {
  struct Attempt {
    Attempt(Context& context, const Make& make)
        : client(context), raw(client, {.convolutions = 1}), args(make(client, raw)) {}
    Client client;
    RawJob raw;
    Args args;
  };
  std::optional<Attempt> attempt(std::in_place, context, make);
  const auto call = [&] { return attempt->client.Call(request.number, &attempt->args); };
  FailEach(context, request.name, call, [&](int error) {
    // ENOSPC is what shmem says when it gets no inode.
    context.Check(error == 0 || error == ENOMEM || error == ENOSPC, "{}: {}", request.name,
                  std::strerror(error));
    RawJob& raw = attempt->raw;
    context.Check(!queues || (error == 0 ? raw.OutputIsRight() : raw.OutputIsUntouched()),
                  "{}: the output does not fit '{}'", request.name, std::strerror(error));
    attempt.emplace(context, make);
  });
}

void Ioctls(Context& context) {
  FailEachOf(context, false, [](Client& client, RawJob& /*raw*/) {
    // The next buffer then needs a page table of its own, half way through.
    client.Must(drm_rocket_create_bo{(4 << 20) - 7 * 4096});
    return drm_rocket_create_bo{4 * 4096};
  });
  FailEachOf(context, false, [](Client& /*client*/, RawJob& raw) { return raw.ForCreate(); });
  FailEachOf(context, true, [](Client& /*client*/, RawJob& raw) { return raw.ForQueue(); });

  drm_rocket_job jobs[2];
  FailEachOf(context, true, [&](Client& /*client*/, RawJob& raw) {
    jobs[0] = jobs[1] = raw.ForSubmit();
    return drm_rocket_submit{AddressOf(jobs), 2, sizeof(jobs[0])};
  });

  drm_rocket_syncobj syncs[3];
  FailEachOf(context, true, [&](Client& client, RawJob& raw) {
    syncs[0] = client.CreateSyncobj(0, DRM_SYNCOBJ_CREATE_SIGNALED);
    for (const int point : {1, 2}) syncs[point] = client.CreateSyncobj(point);
    drm_rocket_run_cmdbuf job = Signalling(Awaiting(raw.ForRun(), syncs[0]), syncs[1]);
    job.out_syncobj_count = 2;
    return job;
  });

  const drm_rocket_range range{0, 64};
  FailEachOf(context, false, [&](Client& /*client*/, RawJob& raw) {
    return drm_rocket_sync_bo{AddressOf(&range), 1, 16, raw.reads[0], DRM_ROCKET_SYNC_TO_NPU};
  });

  const FileDescriptor dma_buf = HeapBuffer(3 * 4096);
  const auto take = [&](Client&, RawJob&) { return drm_prime_handle{.fd = dma_buf.get()}; };
  FailEachOf(context, false, take, DRM_REQUEST(PRIME_FD_TO_HANDLE));
}

// Recovery and the coredump may run in any of the kernel's workers, so each worker gets a trap.
void Workers(const Client& client) {
  RawJob bad(client, {.convolutions = 1});
  bad.Set(0, Use::kOutput, kUnmapped);
  const drm_rocket_run_cmdbuf job = bad.ForRun();
  // While this dump is unread, later ones stop short of registering a device. The kernel's
  // devcoredump frees the data twice if that fails.
  client.Wait(client.Run(job));
  while (std::filesystem::is_empty("/sys/class/devcoredump")) usleep(10'000);
  int nth = 0;
  for (bool sprung = true; sprung && nth < 100;) {
    std::vector<std::unique_ptr<Trap>> traps;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      if (TextOf(entry.path() / "comm").starts_with("kworker/u"))
        traps.push_back(std::make_unique<Trap>(entry.path().filename()));
    }
    ++nth;
    std::erase_if(traps, [&](const auto& trap) { return !trap->Arm(nth); });
    client.ExpectEnd(client.Run(job), kFaulted, "the job");
    // Long enough that the driver's rate limit lets each dump through.
    usleep(600'000);
    sprung = false;
    for (const auto& trap : traps) sprung |= trap->Disarm();
  }
  client.context().Note(fmt::format("recovery: {} allocations failed", nth - 1));
  client.Check(nth > 1, "invalid case: no worker met a failure");
  ExpectHealthy(client);
}

void Configure(const char* knob, uint64_t value) {
  for (const char* kind : {"failslab", "fail_page_alloc"}) {
    WriteText(fmt::format("/sys/kernel/debug/{}/{}", kind, knob), std::to_string(value));
  }
}

// From here on, only allocations of the driver and of the functions that it calls fail. Deeper
// down, the kernel does not survive all of its own: drm_minor_alloc() leaves an error pointer.
void KeepToTheDriver() {
  constexpr int kInjectionFrames = 3;
  std::ifstream symbols("/proc/kallsyms");
  uint64_t first = UINT64_MAX, last = 0;
  for (std::string line; std::getline(symbols, line);) {
    if (!line.ends_with("[rocket]") || std::tolower(line.at(17)) != 't') continue;
    const uint64_t address = std::stoull(line, nullptr, 16);
    first = std::min(first, address);
    last = std::max(last, address);
  }
  Configure("require-start", first);
  Configure("require-end", last + 4096);
  Configure("stacktrace-depth", kInjectionFrames + 4);
}

// Binds a core while the other is unbound, so that the node is made too, and then binds it beside
// the other.
void Binding(Context& context) {
  const std::vector<BoundCore> cores = BoundCores();
  for (const BoundCore& core : cores) Unbind(core);
  const FileDescriptor bind(open((kDriverFolder + "bind").c_str(), O_WRONLY | O_CLOEXEC));
  for (const BoundCore& core : cores) {
    FailEach(
        context, "bind",
        [&] { return pwrite(bind.get(), core.name.data(), core.name.size(), 0) < 0 ? errno : 0; },
        [&](int /*error*/) { Unbind(core); });
    context.Check(Bind(core) == 0, "{} no longer binds", core.name);
  }
}

}  // namespace

void FailEachAllocation(Context& context) {
  for (const char* knob : {"ignore-gfp-wait", "ignore-gfp-highmem", "min-order", "verbose"}) {
    Configure(knob, 0);
  }
  int fd = -1;
  const std::string node = context.device().info().name;
  FailEach(
      context, "open",
      [&] { return (fd = open(node.c_str(), O_RDWR | O_CLOEXEC)) < 0 ? errno : 0; },
      [&](int /*error*/) { close(fd); });
  Ioctls(context);
  Workers(context);
  KeepToTheDriver();
  Binding(context);
}

}  // namespace rocket::selftest::rig
