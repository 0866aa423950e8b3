// SPDX-License-Identifier: MIT
#include "tools/cli/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "userspace/runtime/pipeline.h"

namespace rocket::cli {
namespace {

Json Statistics(std::vector<TimedFrame> frames, const DeviceInfo& device) {
  const double total = frames.back().start + frames.back().time - frames.front().start;
  std::ranges::sort(frames, {}, &TimedFrame::time);
  const auto percentile = [&](double share) {
    return frames[std::ceil(share * frames.size()) - 1].time;
  };
  return {{"device", device.name},
          {"simulated", device.is_sim},
          {"clock_mhz", device.clock_hz / 1e6},
          {"runs", frames.size()},
          {"least_us", frames.front().time},
          {"median_us", percentile(0.5)},
          {"p90_us", percentile(0.9)},
          {"p99_us", percentile(0.99)},
          {"most_us", frames.back().time},
          {"frames_per_second", frames.size() * 1e6 / total}};
}

}  // namespace

std::vector<TimedFrame> TimeRuns(const Model& model, const std::vector<Bytes>& inputs,
                                 const Options& options, Json& report) {
  Require(options.depth == 1 || !options.core, "--core is for one frame at a time");
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  ModelSession session(model, options.core);
  const DeviceInfo& device = model.loaded()->device().info();
  // The first run is counted but not timed, since it also wakes the NPU.
  const Syncing& syncing = model.loaded()->device().syncing();
  const SyncCounters before[] = {syncing.counters(Syncing::kToHost),
                                 syncing.counters(Syncing::kToDevice)};
  session.Run(views);
  const std::vector<JobResult> jobs = session.stages()[0]->jobs();
  const SyncCounters to_cpu = syncing.counters(Syncing::kToHost) - before[0];
  const SyncCounters to_npu = syncing.counters(Syncing::kToDevice) - before[1];
  size_t ioctls = 2 * jobs.size() + to_cpu.calls + to_npu.calls;
  for (const JobResult& job : jobs) ioctls -= job.read_back;
  report["submits"] = jobs.size();
  report["ioctls"] = ioctls;
  report["bytes_synced"] = to_npu.bytes + to_cpu.bytes;

  std::optional<Pipeline> pipeline;
  if (options.depth > 1) pipeline.emplace(model, options.depth);
  const Progress progress = ProgressLine("timing");
  const auto now = [began = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began)
        .count();
  };
  std::vector<TimedFrame> frames(options.runs.value_or(device.is_sim ? 3 : 200));
  for (size_t started = 0, ended = 0; ended < frames.size(); ++ended) {
    if (progress) progress(ended, frames.size());
    for (; started < std::min(frames.size(), ended + options.depth); ++started) {
      frames[started].start = now();
      if (pipeline) pipeline->Push(views);
    }
    if (pipeline) {
      pipeline->Pop([](std::span<const ByteView>) {});
    } else {
      session.Run(views);
      for (const JobResult& job : session.stages()[0]->jobs())
        frames[ended].hardware += job.hardware_ns / 1e3;
    }
    frames[ended].time = now() - frames[ended].start;
  }
  report["measured"] = Statistics(frames, device);
  report["measured"].update({{"synced_to_npu", to_npu.bytes}, {"synced_to_cpu", to_cpu.bytes}});
  return frames;
}

}  // namespace rocket::cli
