// SPDX-License-Identifier: MIT
// The converter in front of a first layer that reads a packed image.
#pragma once

#include "userspace/frontends/rknn/file.h"
#include "userspace/program/program.h"

namespace rocket::rknn {

// If int8 tasks read tensor `index` as a packed image, this sets their converter to quantise
// unsigned bytes, and returns true. The bytes are pixels if there is a `normalisation`. Otherwise
// they are the tensor's values plus 128.
bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  std::vector<std::vector<Task>>& tasks);

}  // namespace rocket::rknn
