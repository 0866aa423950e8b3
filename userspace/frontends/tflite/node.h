// SPDX-License-Identifier: MIT
// One TFLite operator, whether it comes from a file or from a running interpreter.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "userspace/frontends/builder.h"
#include "userspace/frontends/tflite/tflite_generated.h"

namespace rocket {

// This holds together the options of every operator that the delegate may take, and others of the
// same names. Each operator reads only its own.
struct TfliteOptions {
  Padding padding = Padding::kValid;
  Window window;  // A convolution's kernel is that of its weights.
  Activation activation = Activation::kNone;
  int axis = 0;
  float factor = 0;  // Softmax's beta, or a leaky ReLU's slope.
  bool align_corners = false;
  bool half_pixel = false;
  bool approximate = false;
  bool flip_left = false;  // These transpose the inputs of a matrix product.
  bool flip_right = false;
  int block_size = 0;
  int begin_mask = 0;
  int end_mask = 0;
  int ellipsis_mask = 0;
  int new_axis_mask = 0;
  int shrink_mask = 0;
  bool ends_are_offsets = false;  // A strided slice's ends count from its beginnings.
  bool keeps_dimensions = false;
  Shape sizes;                   // A reshape's new shape, or the axes of a squeeze.
  std::string_view unsupported;  // The name of an option that it has and that is not implemented.
};

struct TfliteInput {
  static constexpr TensorId kLeftOut = -1;

  TensorId id = kLeftOut;
  int scale_axis = 0;
  float step = 0;  // A 16-bit activation is held as float32. This is the scale that it had.
};

struct TfliteNode {
  tflite::Builtin code;
  std::string custom_name;
  int version = 1;
  TfliteOptions options;
  const tflite::OperatorTable* table = nullptr;  // It has the other options. Only a file has one.
  ByteView custom_options;
  std::vector<TfliteInput> inputs;
  std::vector<Tensor> outputs;  // Their shapes are not read: a file's may be out of date.
  // Appends the operators of another of the file's subgraphs, and returns its outputs.
  std::function<std::vector<TensorId>(int subgraph, std::span<const TensorId> inputs)> expand;
};

// What the nodes of one Graph share.
struct TfliteScope {
  // What a SPACE_TO_BATCH_ND was given.
  struct Batching {
    TensorId source;
    Shape block;
    Shape before;
  };

  std::map<std::pair<int, int>, TensorId> constants;  // The key is a subgraph and its tensor.
  // Weights in the form that a layer takes, by their source, their axis and whether in float.
  std::map<std::tuple<TensorId, int, bool>, TensorId> weights;
  std::map<TensorId, Batching> batchings;
};

// Whether the tensor is a quantised int16. Only a model's inputs and outputs stay so.
inline bool IsSixteenBit(const Tensor& tensor) {
  return tensor.type == DataType::kInt16 && !tensor.quantization.scales.empty();
}

// These fail for a value that is not supported.
DataType ImportType(tflite::TensorType type, const std::string& name);
Activation ImportActivation(int activation);

// Reads the options that TfliteOptions has a place for.
TfliteOptions OptionsOf(const tflite::OperatorTable& op, tflite::Builtin code);

std::string NameOf(const TfliteNode& node);
// Returns nothing if the node is implemented. Otherwise it returns its name, with the version,
// option or input that is not.
std::string Unsupported(const TfliteNode& node);

// Whether a node that is implemented sets its variables to zero at the start of each run.
bool StartsAfresh(const TfliteNode& node);

// Appends the operators that the node stands for, and returns its outputs.
std::vector<TensorId> Append(Builder& builder, TfliteScope& scope, const TfliteNode& node);

}  // namespace rocket
