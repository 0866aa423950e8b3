// SPDX-License-Identifier: MIT
#include "userspace/lab/rk3576/case.h"

#include <cmath>

#include "userspace/ir/validate.h"

namespace rocket::evidence::rk3576 {
namespace {

template <typename T>
T Constant(const Program& program, const TaskFields& task, const hw::Field& field, size_t offset) {
  const ByteView bytes = ConstantsAt(program, task, field);
  Require(offset + sizeof(T) <= bytes.size(), "{} points at too few constants", field.name);
  return Load<T>(bytes, offset);
}

bool HasBiasesOnly(const TaskFields& task) { return RecordBytes(task) == 32; }

}  // namespace

Coefficients CoefficientsOf(const Program& program, const TaskFields& task, int64_t channel) {
  const int size = RecordBytes(task);
  Require(size > 0, "a convolution fetches no coefficients");
  const size_t record = channel / 8 * size;
  const auto half = [&](int column) {
    return Constant<int16_t>(program, task, rdma::kCoefficientAddress,
                             record + column + channel % 8 * 2);
  };
  const auto bias =
      Constant<int32_t>(program, task, rdma::kCoefficientAddress, record + channel % 8 * 4);
  if (HasBiasesOnly(task)) {
    return {bias, Constant<int16_t>(program, task, rdma::kShiftWordAddress, 0), 1};
  }
  return {bias, size == 64 ? half(32) : 0, half(size - 16)};
}

Scaling ScalingOf(const Program& program, const TaskFields& task) {
  const int word =
      HasBiasesOnly(task) ? 0 : Constant<uint16_t>(program, task, rdma::kShiftWordAddress, 0);
  return {word & 63, word >> 8 & 63, static_cast<int>(task[dpu::kOutputMultiplier]),
          static_cast<int>(task[dpu::kOutputShift]), HasBiasesOnly(task)};
}

double GainOf(const Program& program, const TaskFields& task, int64_t channel) {
  const Scaling scaling = ScalingOf(program, task);
  return std::ldexp(CoefficientsOf(program, task, channel).gain * scaling.multiplier,
                    -scaling.positive_shift - scaling.shift);
}

Corner CornerOf(const Layer& layer, const TaskFields& task) {
  const BufferRef at = task.Target(dpu::kOutputAddress).value_or(BufferRef{-1, 0});
  const Tensor& output = layer.graph.tensors[layer.graph.outputs[0]];
  const int64_t atom = (at.offset - layer.output.offset) / kAtomBytes;
  Require(at.buffer == layer.output.buffer && atom >= 0 &&
              atom / layer.output_stride * kGroupChannels < output.channels(),
          "a task writes outside its operator's output");
  return {static_cast<int>(atom / layer.output_stride * kGroupChannels),
          static_cast<int>(atom % layer.output_stride / output.width())};
}

Graph GraphOf(Operator::Kind kind, Tensor input, Tensor output, Tensor weights,
              const std::vector<int32_t>& biases) {
  Graph graph;
  graph.inputs = {graph.Add(std::move(input))};
  if (auto* conv = kind.As<Convolution>()) {
    const DataType type = IsFloat(weights.type) ? DataType::kFloat32 : DataType::kInt32;
    conv->weights = graph.Add(std::move(weights));
    conv->bias = graph.Add({"bias", type, {static_cast<int>(biases.size())}, {}, ToBytes(biases)});
  }
  graph.outputs = {graph.Apply(kind, graph.inputs[0], std::move(output))};
  Validate(graph);
  return graph;
}

Window WindowOf(const Json& op) {
  const auto axis = [&](int i) {
    const auto get = [&](const char* key, int least) {
      return static_cast<int>(Number(op.at(key).at(i), key, least, kMaxWindowValue));
    };
    const bool dilates = op.contains("dilation") && !op["dilation"].empty();
    return WindowAxis{get("kernel", 1), get("stride", 1), dilates ? get("dilation", 1) : 1,
                      get("pad", 0)};
  };
  return {axis(0), axis(1)};
}

Tensor FeatureMap(const char* name, const Json& channels, const Json& height, const Json& width,
                  const Json& scale, const Json& zero_point) {
  const auto size = [](const Json& value) {
    return static_cast<int>(Number(value, "a size", 1, 1 << 20));
  };
  Tensor tensor{
      name,
      DataType::kInt8,
      {1, size(height), size(width), size(channels)},
      {{scale.get<float>()}, {static_cast<int>(Number(zero_point, "a zero point", -128, 127))}}};
  Validate(tensor);
  return tensor;
}

void Unsupported(const std::string& what) {
  Fail(ErrorKind::kUnsupported, "there is no counterpart to compare: {}", Printable(what));
}

}  // namespace rocket::evidence::rk3576
