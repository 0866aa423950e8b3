// SPDX-License-Identifier: MIT
// The messages of Frigate's ZMQ detector. docs/frigate.md describes them.
#pragma once

#include <variant>

#include "tools/cli/detections.h"

namespace rocket::cli {

inline constexpr size_t kMaxHeaderBytes = 4096;
inline constexpr size_t kMaxFrameBytes = size_t{64} << 20;
inline constexpr size_t kMaxModelBytes = size_t{512} << 20;

// A name is only ever a label in the log.
struct ModelQuery {
  std::string name;
};

struct ModelUpload {
  std::string name;
  SharedBytes file;
};

struct Frame {
  Tensor image;  // It has its data.
  ModelType model_type;
};

using Request = std::variant<ModelQuery, ModelUpload, Frame>;

// Fails, naming the cause, unless the parts of a message are one of the three requests.
Request ParseRequest(std::span<const SharedBytes> parts);

// Frigate takes 20 rows of six floats.
std::string EncodeDetections(const std::vector<Detection>& boxes);
std::string EncodeAvailability(bool available);
// `error` is empty if the model has been loaded.
std::string EncodeLoading(const std::string& error);
std::string EncodeError(const std::string& error);

}  // namespace rocket::cli
