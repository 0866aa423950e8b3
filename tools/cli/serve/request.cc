// SPDX-License-Identifier: MIT
#include "tools/cli/serve/request.h"

#include <algorithm>
#include <array>

#include "userspace/base/json.h"

namespace rocket::cli {
namespace {

constexpr size_t kReplyRows = 20;
using ReplyRow = std::array<float, 6>;

std::string NameIn(const Json& header) {
  constexpr size_t kMostLetters = 255;
  return Printable(header.at("model_name").get<std::string>().substr(0, kMostLetters));
}

// Frigate sends the name of its enumerator, which lacks the hyphen of its configuration.
ModelType ModelTypeIn(const Json& header) {
  const std::string given = header.at("model_type");
  for (const auto& [name, type] : kModelTypes) {
    std::string bare = name;
    std::erase(bare, '-');
    if (given == name || given == bare) return type;
  }
  Fail(ErrorKind::kInput, "there is no model type '{}'", Printable(given));
}

Frame FrameOf(const Json& header, const SharedBytes& data) {
  const std::string type = header.at("dtype");
  Require(type == "uint8" || type == "float32", "a frame is uint8 or float32, not '{}'",
          Printable(type));
  Tensor image{"frame", type == "uint8" ? DataType::kUint8 : DataType::kFloat32};
  const Json& shape = List(header, "shape");
  Require(shape.size() == 4, "a frame has four dimensions, not {}", shape.size());
  size_t bytes = SizeOf(image.type);
  for (const Json& size : shape) {
    bytes *= image.shape.emplace_back(Number(size, "a size", 1, kMaxFrameBytes));
    Require(bytes <= kMaxFrameBytes, "the frame passes the limit of {} MiB", kMaxFrameBytes >> 20);
  }
  Require(data.size() == bytes, "a frame of {} {} has {} bytes, not {}", type,
          Describe(image.shape), bytes, data.size());
  image.data = data;
  return {std::move(image), ModelTypeIn(header)};
}

// Frigate would read a reply of just the right size as detections.
std::string EncodeJson(Json reply, const std::string& error) {
  if (!error.empty()) reply["error"] = Printable(error);
  const std::string text = reply.dump();
  return text.size() == kReplyRows * sizeof(ReplyRow) ? text + " " : text;
}

}  // namespace

Request ParseRequest(std::span<const SharedBytes> parts) {
  Require(!parts.empty() && parts.size() <= 2, "a request has one or two parts");
  Require(parts[0].size() <= kMaxHeaderBytes, "the header passes the limit of {} bytes",
          kMaxHeaderBytes);
  const Json header = ParseJson("the header", parts[0]);
  return ReadingJson("the header", [&]() -> Request {
    if (header.value("model_request", false)) return ModelQuery{NameIn(header)};
    Require(parts.size() == 2, "no data follows it");
    if (header.value("model_data", false)) return ModelUpload{NameIn(header), parts[1]};
    return FrameOf(header, parts[1]);
  });
}

std::string EncodeDetections(const std::vector<Detection>& boxes) {
  std::array<ReplyRow, kReplyRows> rows{};
  for (size_t i = 0; i < std::min(boxes.size(), kReplyRows); ++i) {
    const Detection& box = boxes[i];
    std::ranges::copy(
        std::array{1.0 * box.index, box.score, box.top, box.left, box.bottom, box.right},
        rows[i].begin());
  }
  return std::string(AsText(ToBytes(rows)));
}

std::string EncodeAvailability(bool available) {
  return EncodeJson({{"model_available", available}, {"model_loaded", available}}, "");
}

std::string EncodeLoading(const std::string& error) {
  return EncodeJson({{"model_saved", error.empty()}, {"model_loaded", error.empty()}}, error);
}

std::string EncodeError(const std::string& error) { return EncodeJson(Json::object(), error); }

}  // namespace rocket::cli
