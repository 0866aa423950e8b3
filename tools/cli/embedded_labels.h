// SPDX-License-Identifier: MIT
#pragma once

#include "tools/cli/labels.h"
#include "userspace/base/bytes.h"

namespace rocket::cli {

// Returns the class names that a model's file carries, if they are as many as one of `counts`, or
// if that is empty. Otherwise, or if they cannot be read, it returns none.
Labels EmbeddedLabels(ByteView model, const std::vector<size_t>& counts);

}  // namespace rocket::cli
