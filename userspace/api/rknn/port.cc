// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/port.h"

#include <array>

#include "userspace/api/rknn/calls.h"
#include "userspace/cpu/operands.h"
#include "userspace/ir/cube.h"

namespace rocket::rknn_api {
namespace {

// They are in the order of rknn_tensor_type.
constexpr DataType kTypes[] = {
    DataType::kFloat32, DataType::kFloat16, DataType::kInt8,   DataType::kUint8, DataType::kInt16,
    DataType::kUint16,  DataType::kInt32,   DataType::kUint32, DataType::kInt64, DataType::kBool};
constexpr int kMostImageChannels = 4;

uint32_t Narrowed(size_t size, const Tensor& tensor) {
  Require(size <= UINT32_MAX, "'{}' is too large for the API, whose sizes have 32 bits",
          tensor.name);
  return size;
}

rknn_tensor_format FormatOf(const Port& port, Port::View view) {
  if (port.tensor.rank() != 4) return RKNN_TENSOR_UNDEFINED;
  if (view == Port::View::kNative && port.group_channels > kMostImageChannels)
    return RKNN_TENSOR_NC1HWC2;
  const bool last = port.is_input || port.channels_last || view == Port::View::kNativeChannelsLast;
  return last ? RKNN_TENSOR_NHWC : RKNN_TENSOR_NCHW;
}

Layout ModelLayout(const Port& port) {
  return port.LayoutOf(port.channels_last ? RKNN_TENSOR_NHWC : RKNN_TENSOR_NCHW);
}

// Whether the caller's bytes are an input's steps, and not values that have yet to be quantised.
bool GivesSteps(const Port& port, const Encoding& encoding) {
  if (!port.tensor.quantised() || !IsEightBit(encoding.type)) return false;
  if (encoding.raw) return true;
  return port.lacks_normalisation ||
         (encoding.type == DataType::kInt8 && port.tensor.type == encoding.type);
}

// Describes the caller's elements of an input.
Tensor GivenTensor(const Port& port, const Encoding& encoding) {
  Tensor given{port.tensor.name, encoding.type};
  if (!GivesSteps(port, encoding)) return given;
  const int shift = RangeOf(encoding.type).min - RangeOf(port.tensor.type).min;
  given.quantization = {{port.tensor.quantization.scale()},
                        {port.tensor.quantization.zero_point() + shift}};
  return given;
}

// Calls `visit(first, count, step, channel)` for strided runs of elements that cover the tensor.
void ForEachChannelRun(const Port& port, auto visit) {
  const Shape shape = port.ModelShape();
  const size_t all = ElementCount(shape), channels = shape.size() < 2 ? 1 : port.tensor.shape[1];
  const bool last = shape.size() < 2 || (shape.size() == 4 && port.channels_last);
  const size_t plane = last ? 1 : ElementCount(std::span(shape).subspan(2));
  // A run of an NHWC tensor is kept short, so that the other channels find its lines in the cache.
  const size_t block = channels * (last ? 256 : plane);
  for (size_t start = 0; start < all; start += block) {
    for (size_t channel = 0; channel < channels; ++channel)
      visit(start + channel * plane, std::min(block, all - start) / channels, last ? channels : 1,
            channel);
  }
}

void Normalise(const Port& port, const Tensor& given, ByteView in, const Tensor& own,
               ByteSpan out) {
  const auto real = [&](float value, size_t channel) {
    const size_t i = port.means.size() == 1 ? 0 : channel;
    return (value - port.means[i]) / port.deviations[i];
  };
  if (IsEightBit(given.type) && IsEightBit(own.type)) {
    std::vector<std::array<uint8_t, 256>> tables(port.means.size());
    for (size_t channel = 0; channel < tables.size(); ++channel) {
      for (int byte = 0; byte < 256; ++byte)
        StoreReal(own, tables[channel], byte,
                  real(given.type == DataType::kInt8 ? static_cast<int8_t>(byte) : byte, channel));
    }
    return ForEachChannelRun(port, [&](size_t first, size_t count, size_t step, size_t channel) {
      const std::array<uint8_t, 256>& table = tables[tables.size() == 1 ? 0 : channel];
      for (size_t i = first; i < first + count * step; i += step) out[i] = table[in[i]];
    });
  }
  const Tensor floats{own.name, DataType::kFloat32};
  Bytes values(port.tensor.elements() * sizeof(float));
  cpu::ConvertElements(given, in, floats, values);
  ForEachChannelRun(port, [&](size_t first, size_t count, size_t step, size_t channel) {
    for (size_t i = first; i < first + count * step; i += step)
      Store(values, 4 * i, real(Load<float>(values, 4 * i), channel));
  });
  cpu::ConvertElements(floats, values, own, out);
}

void ConvertOrCopy(const Tensor& from, ByteView in, const Tensor& to, ByteSpan out) {
  if (!SameEncoding(from, to)) return cpu::ConvertElements(from, in, to, out);
  CopyBytes(in, out.data());
}

}  // namespace

DataType TypeNumbered(uint32_t number) {
  Require(number < std::size(kTypes), "the tensor type {} is not supported", number);
  return kTypes[number];
}

rknn_tensor_type NumberOf(DataType type) {
  // The API lacks the two widest types, so callers use the nearest.
  if (type == DataType::kFloat64) return RKNN_TENSOR_FLOAT32;
  if (type == DataType::kUint64) return RKNN_TENSOR_INT64;
  return static_cast<rknn_tensor_type>(std::ranges::find(kTypes, type) - kTypes);
}

Shape ToChannelsFirst(Shape nhwc) {
  if (nhwc.size() == 4) std::rotate(nhwc.begin() + 1, nhwc.begin() + 3, nhwc.end());
  return nhwc;
}

Shape ToChannelsLast(Shape nchw) {
  if (nchw.size() == 4) std::rotate(nchw.begin() + 1, nchw.begin() + 2, nchw.end());
  return nchw;
}

Sizes Port::sizes() const {
  if (tensor.rank() != 4) return {1, 1, 1, tensor.elements()};
  const auto size = [&](int axis) -> size_t { return tensor.shape[axis]; };
  return {size(0), size(1), size(2), size(3)};
}

Shape Port::ModelShape() const {
  return channels_last ? ToChannelsLast(tensor.shape) : tensor.shape;
}

Layout Port::LayoutOf(uint32_t format, uint32_t w_stride, uint32_t h_stride) const {
  const Sizes all = sizes();
  Require(format <= RKNN_TENSOR_UNDEFINED, "there is no tensor format {}", format);
  if (tensor.rank() != 4) return {1, 1, all.width};
  if (format == RKNN_TENSOR_UNDEFINED) format = FormatOf(*this, View::kPlain);
  Require(format != RKNN_TENSOR_NC1HWC2 || format == FormatOf(*this, View::kNative),
          "'{}' has no NC1HWC2 form", tensor.name);
  const size_t group = format == RKNN_TENSOR_NCHW   ? 1
                       : format == RKNN_TENSOR_NHWC ? all.channels
                                                    : group_channels;
  const Layout layout{std::max<size_t>(group, 1), h_stride > 0 ? h_stride : all.height,
                      w_stride > 0 ? w_stride : all.width};
  Require(layout.rows >= all.height && layout.pitch >= all.width &&
              1.0 * all.batch * all.channels * layout.rows * layout.pitch <= UINT32_MAX,
          "'{}' is {} wide and {} high, which the strides {} and {} do not suit", tensor.name,
          all.width, all.height, w_stride, h_stride);
  return layout;
}

Encoding Port::EncodingOf(View view) const {
  const DataType type = TypeNumbered(NumberOf(tensor.type));
  // The vendor pads an image's rows to whole atoms, and the scalers that fill them rely on that.
  const bool image = is_input && group_channels > 0 && group_channels <= kMostImageChannels;
  return {type,
          LayoutOf(FormatOf(*this, view),
                   image ? RoundUp(sizes().width, kAtomBytes / SizeOf(type)) : 0),
          true};
}

size_t Port::BytesOf(const Encoding& encoding) const {
  return encoding.layout.Elements(sizes()) * SizeOf(encoding.type);
}

rknn_tensor_attr Port::Attributes(uint32_t index, View view) const {
  const Encoding encoding = EncodingOf(view);
  rknn_tensor_attr result{.index = index,
                          .fmt = FormatOf(*this, view),
                          .type = NumberOf(tensor.type),
                          .qnt_type = RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC,
                          .zp = tensor.quantization.zero_point(),
                          .scale = tensor.quantization.scale()};
  Shape dims = result.fmt == RKNN_TENSOR_NHWC ? ToChannelsLast(tensor.shape) : tensor.shape;
  if (result.fmt == RKNN_TENSOR_NC1HWC2) {
    dims[1] = encoding.layout.Groups(sizes());
    dims.push_back(group_channels);
  }
  Require(dims.size() <= RKNN_MAX_DIMS, "'{}' has more than {} axes", tensor.name, RKNN_MAX_DIMS);
  result.n_dims = dims.size();
  std::ranges::copy(dims, result.dims);
  SetText(result.name, tensor.name);
  result.n_elems = Narrowed(ElementCount(dims), tensor);
  result.size = Narrowed(ElementCount(dims) * SizeOf(encoding.type), tensor);
  result.w_stride = is_input && tensor.rank() == 4 ? encoding.layout.pitch : 0;
  result.size_with_stride = Narrowed(BytesOf(encoding), tensor);
  return result;
}

void Port::RequireConvertible(const Encoding& encoding) const {
  if (!is_input) {
    Require(!tensor.quantised() || IsFloat(encoding.type) || encoding.type == tensor.type,
            "'{}' can be had as {} or as floats, but not as {}", tensor.name, Name(tensor.type),
            Name(encoding.type));
    return;
  }
  const bool pixels = IsEightBit(encoding.type) && tensor.rank() == 4 && IsFloat(tensor.type);
  Require(
      !pixels || !lacks_normalisation,
      "'{}' takes floats, and only a .rknn file says how pixels become those; give floats, or set "
      "ROCKET_MEAN and ROCKET_STD",
      tensor.name);
  const size_t channels = tensor.rank() < 2 ? 1 : tensor.shape[1];
  Require(means.size() <= 1 || means.size() == channels,
          "'{}' has {} channel(s), but {} means or deviations", tensor.name, channels,
          means.size());
}

void Port::Import(const Encoding& encoding, ByteView given, const Tensor& own,
                  Bytes& result) const {
  const size_t count = tensor.elements(), element = SizeOf(encoding.type);
  Bytes arranged;
  if (encoding.layout != ModelLayout(*this)) {
    arranged.resize(count * element);
    Rearrange(sizes(), element, encoding.layout, given, ModelLayout(*this), arranged);
    given = arranged;
  }
  given = given.first(count * element);
  result.resize(count * SizeOf(own.type));
  const Tensor from = GivenTensor(*this, encoding);
  if (means.empty() || encoding.raw || from.quantised())
    return ConvertOrCopy(from, given, own, result);
  Normalise(*this, from, given, own, result);
}

void Port::Export(const Tensor& own, ByteView result, const Encoding& encoding,
                  ByteSpan wanted) const {
  const Tensor to{
      own.name, encoding.type, {}, encoding.type == own.type ? own.quantization : Quantization()};
  if (encoding.layout == ModelLayout(*this))
    return ConvertOrCopy(own, result, to, wanted.first(BytesOf(encoding)));
  Bytes converted(tensor.elements() * SizeOf(encoding.type));
  ConvertOrCopy(own, result, to, converted);
  Rearrange(sizes(), SizeOf(encoding.type), ModelLayout(*this), converted, encoding.layout, wanted);
}

}  // namespace rocket::rknn_api
