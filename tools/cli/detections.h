// SPDX-License-Identifier: MIT
// Reading a network's outputs as boxes.
#pragma once

#include <optional>
#include <vector>

#include "userspace/program/program.h"

namespace rocket::cli {

struct Detection {
  // As fractions of the image's width and height.
  double left, top, right, bottom;
  size_t index;  // Of its class.
  double score;
};

// It knows a detector by the shapes of its outputs: SSD after its post-processing, YOLOv5, and
// YOLOv8 and its successors.
class Detector {
 public:
  // `program` must outlive it.
  static std::optional<Detector> Recognise(const Program& program);

  size_t classes() const { return classes_; }

  // The best first.
  std::vector<Detection> Decode(const std::vector<Bytes>& outputs, double threshold) const;

 private:
  enum class Kind { kSsd, kYolo5, kYolo8 };

  Detector(const Program& program, Kind kind, size_t classes)
      : program_(&program), kind_(kind), classes_(classes) {}

  std::vector<Detection> DecodeSsd(const std::vector<Bytes>& outputs, double threshold) const;
  std::vector<Detection> DecodeYolo(ByteView output, double threshold) const;

  const Program* program_;
  Kind kind_;
  size_t classes_;
};

}  // namespace rocket::cli
