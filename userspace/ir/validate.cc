// SPDX-License-Identifier: MIT
#include "userspace/ir/validate.h"

#include <cmath>

#include "userspace/base/error.h"
#include "userspace/ir/ops/all.h"

namespace rocket {

void ValidateDefinition(std::span<const Tensor> tensors, const Operator& op) {
  const OpTensors operands = op.In(tensors);
  const OpTraits traits = op.traits();
  operands.RequireInputs(traits);
  operands.RequireOutputs(traits);
  const auto check = [&](const auto& kind) {
    if constexpr (requires { kind.OutputShapes(operands); })
      operands.RequireOutputShapes(traits, kind.OutputShapes(operands));
    if constexpr (requires { kind.Check(operands); }) kind.Check(operands);
  };
  Visit(check, op.kind);
}

void Validate(std::span<const Tensor> tensors, const Operator& op) {
  ValidateDefinition(tensors, op);
  for (const TensorId id : op.inputs) {
    if (tensors[id].empty())
      Fail(ErrorKind::kUnsupported, "it cannot read the empty tensor '{}'", tensors[id].name);
  }
  Require(!op.In(tensors).WritesNothing(), "it writes no element");
}

void Validate(const Tensor& tensor) {
  Require(tensor.shape.size() <= kMaxRank, "'{}' has more than {} dimensions", tensor.name,
          kMaxRank);
  size_t bytes = SizeOf(tensor.type);
  for (const int size : tensor.shape) {
    if (size < 0) {
      Fail(ErrorKind::kInput, "'{}' has shape {}, with a negative size", tensor.name,
           Describe(tensor.shape));
    }
    // The other sizes of an empty tensor are held to the limit too, so that no stride overflows.
    bytes *= std::max(size, 1);
    Require(bytes <= kMaxTensorBytes, "'{}' is larger than the limit of {} MiB", tensor.name,
            kMaxTensorBytes >> 20);
  }
  Require(tensor.data.empty() || tensor.data.size() == tensor.bytes(),
          "'{}' holds {} bytes, not {}", tensor.name, tensor.data.size(), tensor.bytes());
  const bool wide = tensor.type == DataType::kInt16 && !tensor.quantization.scales.empty();
  if (!IsEightBit(tensor.type) && !wide) return;

  const Quantization& quantization = tensor.quantization;
  const size_t zero_points = quantization.zero_points.size();
  Require(zero_points == 1 || zero_points == quantization.scales.size(),
          "'{}' has {} scales but {} zero points", tensor.name, quantization.scales.size(),
          zero_points);
  for (const float scale : quantization.scales) {
    Require(std::isfinite(scale) && scale > 0, "'{}' has scale {}", tensor.name, scale);
  }
  const Range range = wide ? Range{INT16_MIN, INT16_MAX} : RangeOf(tensor.type);
  for (const int32_t zero_point : quantization.zero_points) {
    Require(zero_point >= range.min && zero_point <= range.max,
            "'{}' has zero point {}, which is no {}", tensor.name, zero_point, Name(tensor.type));
  }
}

void Validate(const Graph& graph) {
  Require(graph.operators.size() <= kMaxOperators, "it has more than the limit of {} operators",
          kMaxOperators);
  std::vector<bool> written;
  size_t total = 0;
  for (const Tensor& tensor : graph.tensors) {
    Validate(tensor);
    written.push_back(tensor.constant());
    total += tensor.bytes();
  }
  Require(total <= kMaxGraphBytes, "the tensors together are larger than the limit of {} MiB",
          kMaxGraphBytes >> 20);

  const OpTensors all{graph.tensors};
  const auto write = [&](TensorId id) {
    const Tensor& tensor = all.Find(id);
    Require(!written[id] || tensor.empty(), "'{}' is written twice", tensor.name);
    written[id] = true;
  };
  const auto read = [&](TensorId id) {
    const Tensor& tensor = all.Find(id);
    Require(written[id], "'{}' is read before it is written, or in a cycle", tensor.name);
  };
  for (const TensorId id : graph.inputs) write(id);
  for (size_t i = 0; i < graph.operators.size(); ++i) {
    const Operator& op = graph.operators[i];
    WithContext(fmt::format("operator {} ({})", i, Name(op)), [&] {
      for (const TensorId id : op.inputs) read(id);
      for (const TensorId id : op.outputs) write(id);
      Validate(graph.tensors, op);
    });
  }
  Require(!graph.outputs.empty(), "the network has no output");
  for (const TensorId id : graph.outputs) read(id);
}

}  // namespace rocket
