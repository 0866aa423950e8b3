// SPDX-License-Identifier: MIT
#include "userspace/npu/benefit.h"

#include <algorithm>
#include <bit>

#include "userspace/ir/affine.h"
#include "userspace/ir/ops/lowered.h"

namespace rocket::npu {
namespace {

Benefit OnlyIf(bool has, Benefit which) { return has ? which : Benefit::kNone; }

bool SamePlane(const Tensor& a, const Tensor& b) {
  return a.batch() == b.batch() && a.pixels() == b.pixels();
}

bool IsSpreadFactor(int factor) { return factor <= 8 && std::has_single_bit(unsigned(factor)); }

bool ReducesPlanes(const Reduce& reduce, const Tensor& in, const Tensor& out) {
  return in.rank() >= 3 && out.channels() == in.channels() && out.pixels() == 1 &&
         out.batch() == in.batch() && std::ranges::all_of(reduce.axes, [&](int axis) {
           return in.shape[axis] == 1 || (axis > 0 && axis < in.rank() - 1);
         });
}

// Tells whether the resize enlarges both axes evenly, by factors that the NPU has.
bool EnlargesEvenly(const Resize& resize, const Tensor& in, const Tensor& out) {
  const auto even = [&](const Resize::Axis& axis, int inputs, int outputs) {
    const int factor = outputs / inputs;
    if (outputs % inputs != 0 || !IsSpreadFactor(factor) || (resize.linear && factor > 4))
      return false;
    if (resize.linear) {
      return axis.picks.empty() && axis.step == 1.0 / factor && axis.origin <= 0 &&
             axis.origin > -0.5;
    }
    for (int i = 0; i < outputs; ++i) {
      if (static_cast<int>(axis.Position(i, inputs)) != i / factor) return false;
    }
    return true;
  };
  return out.pixels() > in.pixels() && even(resize.y, in.height(), out.height()) &&
         even(resize.x, in.width(), out.width());
}

// Tells whether one operand is whole, and the other whole or one of `others`.
bool OperandsFit(const Graph& graph, const Operator& op, std::initializer_list<Operand> others) {
  const Tensor& out = graph.tensors[op.output()];
  Operand first = OperandOf(graph.tensors[op.inputs[0]], out);
  Operand second = OperandOf(graph.tensors[op.inputs[1]], out);
  if (first != Operand::kWhole && op.As<Binary>()->function != Binary::Function::kSubtract)
    std::swap(first, second);
  return first == Operand::kWhole &&
         (second == Operand::kWhole || std::ranges::count(others, second) > 0);
}

// These operators are lowered alike in both precisions.
Benefit BenefitOfMove(const Graph& graph, const Operator& op) {
  const Tensor &in = graph.tensors[op.inputs[0]], &out = graph.tensors[op.output()];
  if (op.As<Reshape>()) return OnlyIf(SamePlane(in, out), Benefit::kLayout);
  if (const auto* join = op.As<Concatenate>())
    return OnlyIf(join->axis == out.rank() - 1, Benefit::kLayout);
  if (const auto* slice = op.As<Slice>(); slice != nullptr && in.rank() > 0) {
    return OnlyIf(SamePlane(in, out) && slice->size.back() == out.channels() &&
                      std::all_of(slice->step.begin(), slice->step.end() - 1,
                                  [](int step) { return step == 1; }),
                  Benefit::kLayout);
  }
  const auto* resize = op.As<Resize>();
  return OnlyIf(resize != nullptr && !out.integral() && EnlargesEvenly(*resize, in, out),
                Benefit::kLayout);
}

// Tells whether the operator only takes or adds some rows and columns, or only adds channels.
bool CropsOrPads(const Graph& graph, const Operator& op) {
  const Tensor &in = graph.tensors[op.inputs[0]], &out = graph.tensors[op.output()];
  if (in.rank() != 4 || out.rank() != 4 || in.batch() != out.batch() || op.inputs.size() > 1)
    return false;
  if (const auto* slice = op.As<Slice>()) {
    return slice->size == out.shape && in.channels() == out.channels() && slice->step[0] == 1 &&
           slice->step[1] > 0 && slice->step[2] > 0 && slice->step[3] == 1;
  }
  const auto* pad = op.As<Pad>();
  if (pad == nullptr || pad->value != 0 || pad->step != Shape(4, 1)) return false;
  for (int axis = 0; axis < 4; ++axis) {
    if (pad->before[axis] < 0 || int64_t{pad->before[axis]} + in.shape[axis] > out.shape[axis])
      return false;
  }
  return SamePlane(in, out) || in.channels() == out.channels();
}

}  // namespace

bool IsSum(const Binary& binary) {
  return binary.function == Binary::Function::kAdd ||
         binary.function == Binary::Function::kSubtract;
}

Operand OperandOf(const Tensor& operand, const Tensor& output) {
  const bool channels = operand.channels() == output.channels();
  if (SamePlane(operand, output)) return channels ? Operand::kWhole : Operand::kPerPixel;
  // A first axis is broadcast along the images only if the ranks are the same.
  const bool aligned = operand.batch() == 1 || operand.rank() == output.rank();
  return channels && aligned && operand.pixels() == 1 && operand.batch() == output.batch()
             ? Operand::kPerChannel
             : Operand::kOther;
}

std::vector<float> SlopesOf(const Graph& graph, const Operator& op) {
  const auto* binary = op.As<Binary>();
  if (binary == nullptr || binary->function != Binary::Function::kPrelu) return {};
  const Tensor &input = graph.tensors[op.inputs[0]], &slope = graph.tensors[op.inputs[1]];
  if (input.constant() || !slope.constant() || input.shape != graph.tensors[op.output()].shape ||
      std::cmp_not_equal(slope.elements(), slope.channels())) {
    return {};
  }
  std::vector<float> slopes(slope.elements());
  for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = RealAt(slope, slope.data, i);
  return slopes;
}

std::optional<TransposedLayer> AsTransposed(const Graph& graph, const Operator& pad,
                                            const Operator& convolution) {
  const auto* spread = pad.As<Pad>();
  const Tensor &in = graph.tensors[pad.inputs[0]], &padded = graph.tensors[pad.output()];
  if (spread == nullptr || !convolution.As<Convolution>() || pad.inputs.size() > 1 ||
      spread->value != 0 || in.rank() != 4 || !SameEncoding(in, padded)) {
    return std::nullopt;
  }
  TransposedLayer layer{convolution, {.spread_y = spread->step[1], .spread_x = spread->step[2]}};
  layer.op.inputs = pad.inputs;
  Window& window = layer.op.kind.Get<Convolution>().window;
  const Shape& outputs = graph.tensors[convolution.output()].shape;
  for (int axis = 0; axis < 4; ++axis) {
    const int step = spread->step[axis], before = spread->before[axis];
    if (axis == 0 || axis == 3) {
      if (step != 1 || before != 0 || in.shape[axis] != padded.shape[axis]) return std::nullopt;
      continue;
    }
    WindowAxis& own = axis == 1 ? window.y : window.x;
    // The Pad's output must end where the last window does, or the convolution would pad it too.
    if (!IsSpreadFactor(step) || own.stride != 1 || own.span() < step || own.pad != 0 ||
        own.Overhang(padded.shape[axis], outputs[axis]) > 0) {
      return std::nullopt;
    }
    own.pad = before;
    if (!own.Touches((in.shape[axis] - 1) * step + 1, outputs[axis])) return std::nullopt;
  }
  return layer.setup.spreads() ? std::optional(layer) : std::nullopt;
}

Benefit BenefitOf(const Graph& graph, const Operator& op) {
  const Tensor &in = graph.tensors[op.inputs[0]], &out = graph.tensors[op.output()];
  if (!IsEightBit(out.type)) return Benefit::kNone;
  if (AffineOf(graph.tensors, op))
    return OnlyIf(graph.tensors[op.inputs[in.constant()]].quantised(), Benefit::kElement);
  if (!SlopesOf(graph, op).empty())
    return OnlyIf(in.quantised() && out.quantised(), Benefit::kElement);
  if (!std::ranges::all_of(op.inputs,
                           [&](TensorId id) { return IsEightBit(graph.tensors[id].type); })) {
    return Benefit::kNone;
  }

  if (const auto* conv = op.As<Convolution>())
    return OnlyIf(!conv->bias || !IsFloat(graph.tensors[*conv->bias].type), Benefit::kLayer);
  if (op.As<AveragePool>() || op.As<MaxPool>()) return Benefit::kLayer;
  if (op.As<Lookup>() || op.As<Norm>()) return Benefit::kElement;
  // The NPU rounds and saturates, where integers truncate and wrap around.
  if ((op.As<Reduce>() || op.As<Binary>()) && out.integral()) return Benefit::kNone;
  if (const auto* reduce = op.As<Reduce>()) {
    return OnlyIf(reduce->function == Reduce::Function::kMean && ReducesPlanes(*reduce, in, out),
                  Benefit::kLayer);
  }
  if (const auto* binary = op.As<Binary>()) {
    return OnlyIf((IsSum(*binary) || binary->function == Binary::Function::kMultiply) &&
                      OperandsFit(graph, op, {Operand::kPerChannel}),
                  Benefit::kElement);
  }
  return BenefitOfMove(graph, op);
}

Benefit HalfBenefitOf(const Graph& graph, const Operator& op) {
  const Tensor &in = graph.tensors[op.inputs[0]], &out = graph.tensors[op.output()];
  const auto floats = [&](TensorId id) { return graph.tensors[id].type == DataType::kFloat32; };
  if (!floats(op.output()) || !std::ranges::all_of(op.inputs, floats)) return Benefit::kNone;

  if (op.As<Convolution>())
    return IsFullyConnected(graph.tensors, op) ? Benefit::kElement : Benefit::kLayer;
  if (op.As<AveragePool>() || op.As<MaxPool>() || op.As<PiecewiseLinear>() ||
      AffineOf(graph.tensors, op) || !SlopesOf(graph, op).empty()) {
    return Benefit::kElement;
  }
  if (op.As<Norm>()) return OnlyIf(out.channels() % GroupChannels(out) == 0, Benefit::kElement);
  if (const auto* unary = op.As<Unary>()) {
    using enum Unary::Function;
    const auto function = unary->function;
    return OnlyIf(function == kClip || function == kLeakyRelu || function == kRoundToHalf,
                  Benefit::kElement);
  }
  if (const auto* reduce = op.As<Reduce>()) {
    using enum Reduce::Function;
    return OnlyIf(
        (reduce->function == kMean || reduce->function == kSum) && ReducesPlanes(*reduce, in, out),
        Benefit::kElement);
  }
  if (const auto* binary = op.As<Binary>()) {
    using enum Binary::Function;
    const auto function = binary->function;
    return OnlyIf(
        (IsSum(*binary) || function == kMultiply || function == kMaximum || function == kMinimum) &&
            OperandsFit(graph, op, {Operand::kPerChannel, Operand::kPerPixel}),
        Benefit::kElement);
  }
  const Benefit move = BenefitOfMove(graph, op);
  return move != Benefit::kNone ? move : OnlyIf(CropsOrPads(graph, op), Benefit::kLayout);
}

}  // namespace rocket::npu
