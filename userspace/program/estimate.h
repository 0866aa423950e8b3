// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/cost.h"

namespace rocket::cost {

// One stretch of a modelled run.
struct Span {
  enum class Kind { kTask, kSubmit, kSync, kLayout, kCpu };

  Kind kind;
  double start;
  double time;
  std::optional<int> op;  // Among the Program's placements.
  int core = 0;           // Of a task.
  Traffic traffic;
};

struct Layer {
  Traffic traffic;
  double time = 0;
};

// One inference of any Program, or one pass over a bare stream of tasks.
struct Estimate {
  Estimate(const Program& program, double mhz);

  double TimeOf(Span::Kind kind) const;
  // By the index of a placement, or else of a task.
  std::map<int, Layer> Layers(bool by_operator = true) const;
  // From one result to the next, with two Sessions whose host work overlaps the NPU's.
  double FramePeriod() const;

  std::vector<Span> spans;
  double time = 0;
  double npu_time = 0;        // While either core works.
  double exclusive_time = 0;  // Of that, in jobs that no other can run beside.
  Traffic traffic;
};

}  // namespace rocket::cost
