// SPDX-License-Identifier: MIT
// Reads any file that holds or yields command words into a Program that can be decoded but not run.
#pragma once

#include <string>

#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket::evidence {

struct StreamOptions {
  CompileOptions compile;      // It applies to a model.
  std::string plan = "core0";  // It applies to a vendor case or a .rknn file.
};

// The file may be a model, a job folder, a report, a vendor case, a board's record, or bare words
// as binary or hexadecimal text. Its contents decide which.
Program LoadStream(const std::string& path, const StreamOptions& options = {});

// Returns whether it is a job folder or a JSON file, neither of which can be run as a model.
bool IsBareStream(const std::string& path);

}  // namespace rocket::evidence
