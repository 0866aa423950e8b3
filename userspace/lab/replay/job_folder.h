// SPDX-License-Identifier: MIT
// Reads a job image from a folder that holds job.json and a file for each buffer. docs/formats.md
// describes it.
#pragma once

#include <string>

#include "userspace/base/json.h"
#include "userspace/runtime/job_image.h"

namespace rocket {

// Returns the job.json in `path` if that is a folder, else `path` itself.
std::string JobFileOf(const std::string& path);

// `job` is the text of `file`.
JobImage LoadJobFolder(const std::string& file, const Json& job);

// Fails past the limits of a job image's size. Call it before each allocation.
class ImageBudget {
 public:
  size_t Spend(size_t bytes);

 private:
  size_t bytes_ = 0;
};

// Reads a submit's list of tasks, each with its "address" and "words".
// A job that names no chip is for the default one.
const hw::Chip& ChipOfJob(const Json& job);

std::vector<hw::TaskLocation> LoadTasks(const hw::Chip& chip, const Json& submit,
                                        ImageBudget& budget);

}  // namespace rocket
