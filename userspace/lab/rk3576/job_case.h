// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/json.h"
#include "userspace/lab/replay/job_image.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {

// Makes a Case of a job folder that also describes its operator. The Case has a part for each
// expected output. `job` is the text of `file`; it and `image` must outlive the result.
Case JobCase(const std::string& file, const Json& job, const JobImage& image);

}  // namespace rocket::evidence::rk3576
