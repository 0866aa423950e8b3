// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "tools/cli/detections.h"
#include "tools/cli/labels.h"

namespace rocket::cli {

// Draws each box with its class and score.
void Draw(Image& image, const std::vector<Detection>& boxes, const Labels& labels);

// Throws unless the path has the extension of a PNG, JPEG or BMP file.
void RequireImageName(const std::string& path);
// Encodes the image in the format that the path's extension names.
Bytes EncodeImage(const std::string& path, const Image& image);

}  // namespace rocket::cli
