// SPDX-License-Identifier: MIT
#include "tools/cli/inputs.h"

#include <algorithm>
#include <cmath>

#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/ir/npy.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::cli {
namespace {

Bytes DecodeArray(ByteView file, const Tensor& tensor, Normalization normalization) {
  // Such data is probably pixels, which would be used without the requested scaling.
  Require(normalization == Normalization::kWholeRange || normalization == Normalization::kNone ||
              IsEightBit(tensor.type) || tensor.rank() != 4 || ReadNpyHeader(file).code != "u1",
          "its type is uint8, and --normalize scales only images; give an image, or scaled floats");
  return DecodeNpy(file, tensor);
}

void AddInput(const Bytes& file, const Tensor& tensor, Preprocessing how, Inputs& inputs) {
  const bool fits = file.size() == tensor.bytes();
  if (IsNpy(file)) {
    inputs.data.push_back(DecodeArray(file, tensor, how.normalization));
  } else if (fits ? IsImage(file) : StartsAsImage(file)) {
    Image image = DecodeImage(file);
    inputs.data.push_back(ToTensor(image, tensor, how));
    if (inputs.data.size() == 1) inputs.image = std::move(image);
  } else {
    Require(fits,
            "it is no .npy file and no PNG, JPEG or BMP image, and as raw data it has {} bytes, "
            "not {}",
            file.size(), tensor.bytes());
    inputs.data.push_back(file);
  }
}

}  // namespace

const Bytes& InputFiles::Contents(size_t input, size_t count) {
  Require(paths_.size() == count, "the model takes {} input(s), but --input gives {}", count,
          paths_.size());
  if (!contents_.contains(input)) contents_[input] = ReadFile(paths_[input]);
  return contents_[input];
}

std::optional<Shape> InputFiles::ArrayShape(size_t input, size_t count) {
  if (empty() || !IsNpy(Contents(input, count))) return std::nullopt;
  return WithContext(paths_[input], [&] { return ReadNpyHeader(contents_[input]).shape; });
}

std::optional<Shape> InputFiles::ShapeForImage(const DeclaredInput& declared, size_t input,
                                               size_t count) {
  // Networks halve their planes up to five times, and many need each half to be whole.
  constexpr int kStep = 32, kOpen = INT32_MAX;
  if (empty() || !declared.shape) return std::nullopt;
  Shape shape =
      Transformed(*declared.shape, [&](const Dimension& one) { return one.size.value_or(kOpen); });
  const std::optional<ImageShape> held = ImageShapeOf({"", DataType::kUint8, shape});
  if (!held || std::max(held->height, held->width) != kOpen || !IsImage(Contents(input, count)))
    return std::nullopt;
  const Image image = WithContext(paths_[input], [&] { return DecodeImage(contents_[input]); });
  // If one side is fixed, the other keeps the image's proportions.
  const double scale = held->height != kOpen  ? 1.0 * held->height / image.height
                       : held->width != kOpen ? 1.0 * held->width / image.width
                                              : 1;
  const size_t rows = held->planar ? 2 : 1;
  for (const auto& [axis, side] : {std::pair(rows, image.height), {rows + 1, image.width}}) {
    if (shape[axis] == kOpen)
      shape[axis] = ToSize(kStep * std::max(std::llround(scale * side / kStep), 1LL));
  }
  return shape;
}

Inputs InputFiles::Decode(const std::vector<Tensor>& tensors, Preprocessing how) {
  if (empty()) return {NoiseInputs(tensors, 1)};
  Require(!tensors.empty(), "the model takes no input");
  Inputs inputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Bytes& file = Contents(i, tensors.size());
    WithContext(fmt::format("{} cannot be the input {}", paths_[i], TensorText(tensors[i])),
                [&] { AddInput(file, tensors[i], how, inputs); });
    contents_.erase(i);
  }
  return inputs;
}

}  // namespace rocket::cli
