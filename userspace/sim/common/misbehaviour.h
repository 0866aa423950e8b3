// SPDX-License-Identifier: MIT
// What a task does when the setting `broken` names one of its Forms.
#pragma once

#include <map>
#include <set>
#include <span>

#include "userspace/sim/common/breakage.h"
#include "userspace/sim/common/bus.h"
#include "userspace/sim/common/effects.h"

namespace rocket::sim {

// Says, of the Forms that a kind of task can have, which ones a task has.
using Shown = std::map<std::string_view, bool>;

struct BrokenTask {
  Shown forms;
  int channels, width, height;  // These are the output's.
  int core;
  bool chained;
  bool beside;  // Another core is running too.
  size_t words_hash;
};

// What the symptoms remember from job to job, until the power goes off.
struct Harm {
  bool to_next_job = false;
  std::set<std::pair<int, size_t>> tasks_run;  // Each is a core, and a hash of a task's words.
};

void Misbehave(std::span<const Breakage> breakages, BrokenTask task, Harm& harm, Bus& bus,
               Effects& effects);

}  // namespace rocket::sim
