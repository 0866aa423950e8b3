// SPDX-License-Identifier: MIT
// Squares would leave fp16's range for values over 256, or under 1/128. So each row is first
// divided by its mean magnitude. Its mean square then lies between a half and the count of
// channels, whatever the input, and one table serves for the root.
#include "userspace/npu/half_norm.h"

#include <cmath>

#include "userspace/npu/equivalent_layers.h"

namespace rocket::npu {
namespace {

// This is the square root from 0 to 2, and stays level beyond.
PiecewiseLinear RootTable() {
  constexpr float kUnit = 0x1p-14;
  PiecewiseLinear table{.centre = 1, .density = kLastEntry, .unit = kUnit};
  table.values.reserve(2 * kLastEntry + 1);
  for (int i = 0; i <= 2 * kLastEntry; ++i)
    table.values.push_back(std::round(std::sqrt(1.0 * i / kLastEntry) / kUnit) * kUnit);
  return table;
}

// A statistic of each row is held in each lane of one group.
class NormSteps {
 public:
  NormSteps(NodeBuilder& nodes, HalfBuilder& halves) : nodes_(nodes), halves_(halves) {}

  // Returns `factor` times the sum of each row, plus `bias`.
  TensorId Statistic(TensorId rows, double factor, double bias = 0) {
    const int lanes = GroupChannels(nodes_.At(rows));
    return Linear(rows, lanes, bias, [&](int, int) { return factor; });
  }

  // Returns a tensor whose channel c is the statistic times `gains[c]`.
  TensorId Spread(TensorId statistic, const std::vector<float>& gains) {
    return Linear(statistic, std::ssize(gains), 0,
                  [&](int channel, int lane) { return lane == 0 ? gains[channel] : 0.0; });
  }

  TensorId Combine(Binary::Function function, TensorId first, TensorId second) {
    const TensorId result = nodes_.Temporary(nodes_.At(first));
    halves_.Combine({function}, first, second, result);
    return result;
  }

  TensorId Apply(const HalfStage& stage, TensorId input) {
    const TensorId result = nodes_.Temporary(nodes_.At(input));
    halves_.Apply(stage, input, result);
    return result;
  }

 private:
  TensorId Linear(TensorId input, int channels, double bias, auto weight) {
    const Tensor in = nodes_.At(input);
    Tensor out = in, weights{"norm", DataType::kFloat32, {channels, 1, 1, in.channels()}};
    out.shape.back() = channels;
    weights.data = Generate(
        weights, [&](size_t i) -> double { return weight(i / in.channels(), i % in.channels()); });
    const TensorId result = nodes_.Temporary(out);
    const Graph layer =
        LayerOf({}, std::move(weights), in, out, ToBytes(std::vector<float>(channels, bias)));
    nodes_.Convolve(layer, layer.operators[0], input, result, {});
    return result;
  }

  NodeBuilder& nodes_;
  HalfBuilder& halves_;
};

}  // namespace

std::string LowerHalfNorm(const Norm& norm, TensorId input, TensorId output, NodeBuilder& nodes,
                          HalfBuilder& halves) {
  using enum Binary::Function;
  NormSteps steps(nodes, halves);
  const Tensor out = nodes.At(output);
  const std::vector<float> ones(out.channels(), 1);
  const double share = 1.0 / out.channels(), root = std::sqrt(norm.epsilon);

  TensorId rows = input;
  if (norm.centred)
    rows = steps.Combine(kSubtract, rows, steps.Spread(steps.Statistic(rows, share), ones));
  // A slope of -1 gives the magnitude. The bias keeps the divisor a normal number.
  const TensorId size =
      steps.Statistic(steps.Apply({.slopes = {-1}}, rows), share, std::max(root, 0x1p-14));
  rows = steps.Combine(kDivide, rows, steps.Spread(size, ones));

  const TensorId slack = steps.Combine(kDivide, steps.Statistic(size, 0, root), size);
  const TensorId variance =
      steps.Combine(kAdd, steps.Statistic(steps.Combine(kMultiply, rows, rows), share),
                    steps.Combine(kMultiply, slack, slack));
  const TensorId inverse = steps.Combine(kDivide, steps.Statistic(size, 0, 1), variance);
  const TensorId factor = steps.Apply({.table = RootTable()}, inverse);
  rows = steps.Combine(kMultiply, rows, steps.Spread(factor, norm.gamma));

  Affine shift = UniformAffine(out, 1);
  shift.offsets.assign(norm.beta.begin(), norm.beta.end());
  const Graph layer = AffineLayer(out, out, shift, Activation::kNone);
  nodes.Convolve(layer, layer.operators[0], rows, output, {});
  return "as 1x1 convolutions and arithmetic on the DPU";
}

}  // namespace rocket::npu
