// SPDX-License-Identifier: MIT
// One TFLite operator, whether it comes from a file or from a running interpreter.
#pragma once

#include <string>
#include <vector>

#include "userspace/frontends/builder.h"
#include "userspace/frontends/tflite/tflite_generated.h"

namespace rocket {

// The one custom operator that is supported.
inline constexpr std::string_view kDetectName = "TFLite_Detection_PostProcess";

// This holds the options of every operator together. Each operator reads only its own.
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
  int shrink_mask = 0;
  bool keeps_dimensions = false;
  Shape sizes;                   // A reshape's new shape, or the axes of a squeeze.
  std::string_view unsupported;  // The name of an option that it has and that is not implemented.
};

struct TfliteNode {
  static constexpr TensorId kLeftOut = -1;

  tflite::Builtin code;
  std::string custom_name;
  int version = 1;
  TfliteOptions options;
  ByteView custom_options;
  std::vector<TensorId> inputs;  // An entry may also be kLeftOut.
  std::vector<int> scale_axes;   // For each input, this is the axis of its scales.
  std::vector<Tensor> outputs;   // Their shapes are not read: a file's may be out of date.
};

// These fail for a value that is not supported.
DataType ImportType(tflite::TensorType type, const std::string& name);
Activation ImportActivation(int activation);

std::string NameOf(const TfliteNode& node);
// Returns nothing if the node is implemented. Otherwise it returns its name, with the version,
// option or input that is not.
std::string Unsupported(const TfliteNode& node);

// Appends the operators that the node stands for, and returns its outputs.
std::vector<TensorId> Append(Builder& builder, const TfliteNode& node);

}  // namespace rocket
