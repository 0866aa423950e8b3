// SPDX-License-Identifier: MIT
#include "tools/cli/timing.h"

#include <algorithm>
#include <cmath>

#include "tools/cli/report.h"
#include "userspace/runtime/pipeline.h"

namespace rocket::cli {

Timing::Timing(const Model& model, const std::vector<Bytes>& inputs, int runs,
               const Options& options) {
  Require(options.depth == 1 || !options.core, "--core is for one frame at a time");
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  Session session(model, options.core);
  // The first run also wakes the NPU.
  const Syncing& syncing = model.loaded()->device().syncing();
  const SyncCounters before[] = {syncing.counters(Syncing::kToHost),
                                 syncing.counters(Syncing::kToDevice)};
  session.RunOnViews(views);
  to_cpu = syncing.counters(Syncing::kToHost) - before[0];
  to_npu = syncing.counters(Syncing::kToDevice) - before[1];
  submits = session.jobs().size();
  ioctls = 2 * submits + to_cpu.calls + to_npu.calls;
  for (const JobResult& job : session.jobs()) ioctls -= job.read_back;

  std::optional<Pipeline> pipeline;
  if (options.depth > 1) pipeline.emplace(model.loaded(), options.depth);
  const Progress progress = ProgressLine("timing");
  const auto now = [began = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began)
        .count();
  };
  frames.resize(runs);
  for (size_t started = 0, ended = 0; ended < frames.size(); ++ended) {
    if (progress) progress(ended, frames.size());
    for (; started < std::min(frames.size(), ended + options.depth); ++started) {
      frames[started].start = now();
      if (pipeline) pipeline->Push(views);
    }
    if (pipeline) {
      pipeline->Pop([](std::span<const ByteView>) {});
    } else {
      session.RunOnViews(views);
      for (const JobResult& job : session.jobs()) frames[ended].hardware += job.hardware_ns / 1e3;
    }
    frames[ended].time = now() - frames[ended].start;
  }
}

double Timing::Percentile(double share) const {
  std::vector<Frame> sorted = frames;
  std::ranges::sort(sorted, {}, &Frame::time);
  return sorted[std::max<int>(std::ceil(share * sorted.size()), 1) - 1].time;
}

double Timing::FramesPerSecond() const {
  return frames.size() * 1e6 / (frames.back().start + frames.back().time - frames.front().start);
}

}  // namespace rocket::cli
