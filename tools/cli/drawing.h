// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "tools/cli/detections.h"
#include "tools/cli/labels.h"

namespace rocket::cli {

// Each box with its class and score.
void Draw(Image& image, const std::vector<Detection>& boxes, const Labels& labels);

// Fails unless the name ends as a PNG, JPEG or BMP file's does.
void RequireImageName(const std::string& path);
// In the format that the name says.
Bytes EncodeImage(const std::string& path, const Image& image);

}  // namespace rocket::cli
