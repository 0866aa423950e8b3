// SPDX-License-Identifier: MIT
// The check on first use: no Program gives a result on a board before it has been tried there.
#pragma once

#include <functional>
#include <string>

#include "userspace/device/device.h"
#include "userspace/npu/form.h"
#include "userspace/program/program.h"
#include "userspace/runtime/checked_tasks.h"

namespace rocket {

// Makes a network's Program in such a way that the NPU meets no Form of `dropped`.
using ProgramMaker = std::function<Program(FormSet dropped)>;

// Returns a Program that works on `device`. Where one fails, it drops the Forms at fault, tells the
// user on stderr, and makes another. It is an Error if nothing can stand in for a failing task.
//
// `source` is a digest of all that `make` works from. If it is given, the Program is kept in the
// cache, and a later call need not make it again.
Program CheckedProgram(const Device& device, const ProgramMaker& make,
                       const std::string& source = "");

// Returns the Program that CheckedProgram() has kept for `source`, if it would return that now.
std::optional<Program> KeptProgram(const Device& device, const std::string& source);

// Does as CheckedProgram() does for another Program of a network whose earlier ones have passed.
// Unless it has a new Form, only its tasks of a new kind are tried. It is added to `passed`.
Program CheckedLikeOthers(const Device& device, const ProgramMaker& make, CheckedTasks& passed);

// Returns the Forms that have failed on `device`.
FormSet FailedForms(const Device& device);

}  // namespace rocket
