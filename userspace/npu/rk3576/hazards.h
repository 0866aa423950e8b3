// SPDX-License-Identifier: MIT
// The register values with which a board is known to hang or give wrong data. Each rule holds only
// in the kind of task in which it was measured.
#pragma once

#include <functional>
#include <string>

#include "userspace/program/task_fields.h"

namespace rocket {

// `why` goes on from the field's name, as in "is 0".
using HazardSink = std::function<void(int hazard, const hw::Field& field, const std::string& why)>;

// `before` is the task before it in the same submit, or null.
void FindHazards(const Program& program, const TaskFields& task, const TaskFields* before,
                 const HazardSink& sink);

// Whether it takes its weights from the task before, though the buffer cannot have held them all.
// That this goes wrong is inferred: no board has tried it.
bool ReusesStreamedWeights(const TaskFields& task);

// Whether some channel of a convolution has a weight zero point, and so depends on every input.
bool SumsItsInputs(const Program& program, const TaskFields& task);

}  // namespace rocket
