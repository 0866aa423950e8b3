// SPDX-License-Identifier: MIT
// A model's input or output as the API shows it, and the conversions to and from callers' bytes.
#pragma once

#include "userspace/api/rknn/layout.h"
#include "userspace/api/rknn/rknn_api.h"

namespace rocket::rknn_api {

DataType TypeNumbered(uint32_t number);
rknn_tensor_type NumberOf(DataType type);

// How a caller holds a tensor.
struct Encoding {
  DataType type;
  Layout layout;
  bool raw = false;  // An input is normalised and quantised already.
};

struct Port {
  // Which of the queries is asked.
  enum class View { kPlain, kNative, kNativeChannelsLast };

  // The shape is NCHW at rank 4. The type and the scale are those that the queries give.
  Tensor tensor;
  bool is_input;
  bool channels_last;      // The Model holds it as NHWC, and not as NCHW.
  int group_channels = 0;  // Its native layout has groups of so many, unless this is 0.
  // An input's real value is (given - mean) / deviation, unless these are empty.
  std::vector<float> means, deviations;
  // It is from a source model, which does not say how pixels are normalised.
  bool lacks_normalisation = false;

  Sizes sizes() const;
  // Returns the shape in the order in which the Model holds it.
  Shape ModelShape() const;
  rknn_tensor_attr Attributes(uint32_t index, View view) const;

  // The strides count pixels and rows, and 0 means no padding.
  Layout LayoutOf(uint32_t format, uint32_t w_stride = 0, uint32_t h_stride = 0) const;
  Encoding EncodingOf(View view) const;
  size_t BytesOf(const Encoding& encoding) const;
  // Fails if the conversion between the tensor and that encoding is not defined.
  void RequireConvertible(const Encoding& encoding) const;

  // `own` describes the Model's side. The caller's bytes must number BytesOf(encoding) or more.
  void Import(const Encoding& encoding, ByteView given, const Tensor& own, Bytes& result) const;
  void Export(const Tensor& own, ByteView result, const Encoding& encoding, ByteSpan wanted) const;
};

// These two reorder the sizes of a shape of rank 4, and leave any other as it is.
Shape ToChannelsFirst(Shape nhwc);
Shape ToChannelsLast(Shape nchw);

}  // namespace rocket::rknn_api
