// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/json.h"
#include "userspace/lab/evidence/case.h"
#include "userspace/lab/replay/job_image.h"

namespace rocket::evidence {

// A job folder that also describes its operator. It has a part for each expected output. `job` is
// the text of `file`; it and `image` must outlive the result.
Case JobCase(const std::string& file, const Json& job, const JobImage& image);

}  // namespace rocket::evidence
