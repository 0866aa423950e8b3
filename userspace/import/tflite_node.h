// SPDX-License-Identifier: MIT
// One TFLite operator, whether it comes from a file or from a running interpreter.
#pragma once

#include <string>
#include <vector>

#include "userspace/import/builder.h"
#include "userspace/import/tflite_generated.h"

namespace rocket {

// The one custom operator that is supported.
inline constexpr std::string_view kDetectName = "TFLite_Detection_PostProcess";

// Those of every operator together.
struct TfliteOptions {
  Padding padding = Padding::kValid;
  Window window;  // A convolution's kernel is that of its weights.
  Activation activation = Activation::kNone;
  int axis = 0;
  float factor = 0;  // Softmax's beta, or a leaky ReLU's slope.
  bool align_corners = false;
  bool half_pixel = false;
  bool approximate = false;
  bool flip_left = false;  // Of a matrix product.
  bool flip_right = false;
  int block_size = 0;
  int begin_mask = 0;
  int end_mask = 0;
  int shrink_mask = 0;
  bool exotic = false;  // It has an option that is not supported.
};

struct TfliteNode {
  tflite::Builtin code;
  std::string custom_name;
  TfliteOptions options;
  ByteView custom_options;
  std::vector<TensorId> inputs;  // -1 for one that is left out.
  std::vector<int> scale_axes;   // One for each input.
  std::vector<Tensor> outputs;
};

// These fail for a value that is not supported.
DataType ImportType(tflite::TensorType type, const std::string& name);
Activation ImportActivation(int activation);

std::string NameOf(const TfliteNode& node);
// Needs only the code and the custom name.
bool IsSupported(const TfliteNode& node);

// Returns the outputs.
std::vector<TensorId> Append(Builder& builder, const TfliteNode& node);

}  // namespace rocket
