// SPDX-License-Identifier: MIT
// Applies the cost model to a whole Program, step by step. All times are modelled microseconds.
#pragma once

#include "userspace/program/decoder.h"

namespace rocket::cost {

// One stretch of a modelled run.
struct Span {
  enum class Kind { kTask, kSubmit, kSync, kLayout, kCpu };

  Kind kind;
  double start;
  double time;
  std::optional<int> op;  // An index into the Program's placements.
  int core = 0;           // The core that runs it, if it is a task.
  Traffic traffic;
};

struct Layer {
  Traffic traffic;
  double time = 0;
};

// The modelled course of one inference, or of one pass over a bare stream of tasks.
struct Estimate {
  Estimate(const Program& program, DecoderLookup decoders, double mhz);

  double TimeOf(Span::Kind kind) const;
  // Sums the spans of each placement, or else lists each task by its index.
  std::map<int, Layer> Layers(bool by_operator = true) const;
  // Returns the time from one result to the next with two frames in flight for each core, as in
  // `rocket serve`, so that the host's work overlaps the NPU's.
  double FramePeriod() const;

  const hw::Chip& chip;
  std::vector<Span> spans;
  double time = 0;
  double npu_time = 0;        // The time during which any core works.
  double exclusive_time = 0;  // The part of it in jobs that no other can run beside.
  double host_instructions = 0;
  double host_bytes = 0;
  Traffic traffic;
};

}  // namespace rocket::cost
