// SPDX-License-Identifier: MIT
// The cases of the register patterns that the compiler uses for speed. Each chip has a list.
#pragma once

#include "selftests/harness.h"
#include "userspace/program/task_fields.h"

namespace rocket::selftest {

struct TunedCase {
  const char* name;
  const char* description;
  Graph (*build)();
  bool (*shows)(const TaskFields& task);  // Whether a task is of this form.
  bool needs_chain = false;
};

void AddTuned(Cases& cases, int core, std::span<const TunedCase> tuned);

// These networks are in the lists of several chips.
Graph ImageLayer(int zero_point, int channels = 3);
Graph ClampedLayer();
Graph LayerAndTable();
Graph LayerAndAdd();
Graph SaturatedLayerAndAdd();
Graph UnevenSum();
Graph WidePool();

}  // namespace rocket::selftest
