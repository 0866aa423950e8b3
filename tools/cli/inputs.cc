// SPDX-License-Identifier: MIT
#include "tools/cli/inputs.h"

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
