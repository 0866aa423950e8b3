// SPDX-License-Identifier: MIT
#include "tools/cli/timing.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace rocket::cli {

void WriteTrace(const Options& options, const cost::Estimate& estimate,
                std::span<const Placement> placements, std::span<const TimedFrame> frames,
                const std::string& device) {
  constexpr int kModelled = 1, kTimed = 2;
  Json events = Json::array();
  const auto name = [&](const char* what, int process, size_t thread, const std::string& text) {
    events.push_back({{"ph", "M"},
                      {"name", what},
                      {"pid", process},
                      {"tid", thread},
                      {"args", {{"name", Printable(text)}}}});
  };
  const auto add = [&](int process, size_t thread, const std::string& text, double start,
                       double time, Json args) {
    events.push_back({{"ph", "X"},
                      {"name", Printable(text)},
                      {"pid", process},
                      {"tid", thread},
                      {"ts", start},
                      // Rounding must not make it overlap the next event.
                      {"dur", std::max(time - 0.002, 0.0)},
                      {"args", std::move(args)}});
  };
  name("process_name", kModelled, 0, "one run, modelled");
  name("thread_name", kModelled, 1, "CPU");
  for (int core = 0; core < estimate.chip.cores; ++core)
    name("thread_name", kModelled, 2 + core, fmt::format("core {}", core));
  for (const cost::Span& span : estimate.spans) {
    add(kModelled, span.kind == cost::Span::Kind::kTask ? 2 + span.core : 1,
        span.op ? fmt::format("{} {}", *span.op, placements[*span.op].name)
                : kSpanNames[static_cast<int>(span.kind)],
        span.start, span.time,
        {{"dram_bytes", span.traffic.bytes()}, {"mac_cycles", span.traffic.cycles(estimate.chip)}});
  }
  if (!frames.empty()) name("process_name", kTimed, 0, "by the clock, on " + device);
  for (size_t i = 0; i < frames.size(); ++i) {
    add(kTimed, 11 + i % options.depth, fmt::format("frame {}", i), frames[i].start, frames[i].time,
        {{"hardware_us", frames[i].hardware}});
  }
  WriteFile(options.trace, ToBytes(Json{{"traceEvents", events}}.dump()));
}

}  // namespace rocket::cli
