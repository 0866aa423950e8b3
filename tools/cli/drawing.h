// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "tools/cli/classes.h"
#include "tools/cli/detections.h"
#include "tools/cli/image.h"

namespace rocket::cli {

// Each box with its class and score. `image` is RGB.
void Draw(Image& image, const std::vector<Detection>& boxes, const Labels& labels);

// Fails unless the name ends as a PNG, JPEG or BMP file's does.
void RequireImageName(const std::string& path);
void WriteImage(const std::string& path, const Image& image);

}  // namespace rocket::cli
