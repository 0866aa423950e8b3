// SPDX-License-Identifier: MIT
// What a user may say about how a model is imported.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/base/error.h"
#include "userspace/ir/graph.h"
#include "userspace/program/normalization.h"

namespace rocket {

// Works out the data of tensor `id` of a graph that is still being imported. The `live` tensors
// will probably be read again, so it is worth keeping those that are computed on the way.
using ValueFinder =
    std::function<SharedBytes(const Graph& so_far, TensorId id, std::span<const TensorId> live)>;

// It says that an input has a size that nothing has given.
class OpenSizeError : public Error {
 public:
  explicit OpenSizeError(const std::string& message) : Error(ErrorKind::kInput, message) {}
};

// A size in Ports that is not known.
inline constexpr int kOpenSize = -1;

// What a file says of a model's inputs and outputs. A shape whose rank is not known either has a
// single kOpenSize.
struct Ports {
  std::vector<DeclaredInput> declared;
  std::vector<Tensor> inputs, outputs;
};

struct ImportOptions {
  // The key is the input's name, which may be empty if there is only one input.
  std::map<std::string, Shape> shapes;
  // If this is not empty, it has the shape of each input in turn, in place of `shapes`.
  std::vector<Shape> input_shapes;

  // A TFLite file may have several entry points. If this is empty, it is the first subgraph.
  std::string signature;

  // An ONNX model's float16 inputs and outputs keep that type, and do not become float32.
  bool float16_ports = false;

  // If this is set, a float image is given as uint8 pixels in NHWC, which the network normalises
  // so.
  std::optional<Normalization> pixels;

  // A .rknn file has a plan for each core. This says which to take.
  int core = 0;
  // The caller applies a .rknn file's means and deviations, and so gives what the NPU would store.
  bool normalised_inputs = false;

  // The shape of the array that one of the model's `count` inputs will get, if that is known.
  std::function<std::optional<Shape>(const DeclaredInput&, size_t input, size_t count)> array_shape;

  // Without it, a model is refused if its data decides a size.
  ValueFinder find_value;

  // Takes "1x3x640x640" or "images=1x3x640x640". Commas may stand for the x.
  void AddShape(std::string_view text);

  // Returns the shape of each input. An open size comes from `shapes`, or else from the input's
  // array, from another input with the same symbol, or from its default. Fails if a shape is for
  // no input, or goes against what is declared, and with an OpenSizeError if one stays open.
  std::vector<Shape> Resolve(std::span<const DeclaredInput> inputs) const;
};

}  // namespace rocket
