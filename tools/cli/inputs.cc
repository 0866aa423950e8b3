// SPDX-License-Identifier: MIT
#include "tools/cli/inputs.h"

#include "tools/cli/image.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/graph/npy.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::cli {
namespace {

Bytes Decode(const Bytes& file, const Tensor& tensor) {
  if (IsNpy(file)) return DecodeNpy(file, tensor);
  if (IsImage(file)) return DecodeImage(file, tensor);
  Require(file.size() == tensor.bytes(),
          "it is no .npy file and no readable PNG, JPEG or BMP image, and as raw data it has {} "
          "bytes, not {}",
          file.size(), tensor.bytes());
  return file;
}

}  // namespace

std::vector<Bytes> ReadInputs(const Graph& graph, const std::vector<std::string>& paths) {
  if (paths.empty()) return NoiseInputs(graph, 1);
  Require(paths.size() == graph.inputs.size(), "the model takes {} input(s), but --input gives {}",
          graph.inputs.size(), paths.size());
  std::vector<Bytes> inputs;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Tensor& tensor = graph.tensors[graph.inputs[i]];
    const Bytes file = ReadFile(paths[i]);
    inputs.push_back(
        WithContext(fmt::format("{} cannot be the input {}", paths[i], TensorText(tensor)),
                    [&] { return Decode(file, tensor); }));
  }
  return inputs;
}

}  // namespace rocket::cli
