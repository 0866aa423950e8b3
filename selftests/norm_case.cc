// SPDX-License-Identifier: MIT
#include "selftests/norm_case.h"

#include <cmath>
#include <numbers>

#include "userspace/ir/branching.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest {
namespace {

// The standard deviation of the widest row, in steps of the input.
constexpr double kDeviation = 28;
// The output's range, in deviations to each side.
constexpr double kReach = 4.5;

double Gaussian(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Fraction()));
  return radius * std::cos(2 * std::numbers::pi * random.Fraction());
}

Graph Build(const NormSpec& spec) {
  BranchingNetwork net(spec.seed, DataType::kInt8);
  const TensorId x = net.Input({1, spec.tokens, 1, spec.channels});
  const TensorId normed = net.Map(Norm{spec.centred, 1e-5}, {x});
  if (!spec.in_mlp) return net.Finish({normed});
  const TensorId wide = net.Convolve(normed, {.channels = 4 * spec.channels});
  const TensorId narrow =
      net.Convolve(net.Map(Unary{Unary::Function::kGelu}, {wide}), {.channels = spec.channels});
  return net.Finish({net.Map(Binary{Binary::Function::kAdd}, {x, narrow})});
}

}  // namespace

NormCase::NormCase(const NormSpec& spec) : graph(Build(spec)) {
  Random random(spec.seed);
  Operator& op = graph.operators[0];
  const Quantization& out = graph.tensors[op.output()].quantization;
  auto& norm = op.kind.Get<Norm>();
  const double unit = out.scale() * 128 / kReach;
  for (int c = 0; c < spec.channels; ++c) {
    const double gamma = (0.3 + 0.7 * random.Fraction()) * (c % 3 == 0 ? -1 : 1);
    norm.gamma.push_back(unit * (spec.affine ? gamma : 1));
    norm.beta.push_back((spec.affine ? unit * (random.Fraction() - 0.5) : 0) -
                        out.scale() * out.zero_point());
  }

  Tensor& in = graph.tensors[op.inputs[0]];
  in.quantization.zero_points = {-4};
  for (int row = 0; row < spec.tokens; ++row) {
    const double deviation =
        kDeviation / std::pow(spec.spread, row / std::max(spec.tokens - 1.0, 1.0));
    const double mean =
        in.quantization.zero_point() + (spec.centred ? 24 * random.Fraction() - 12 : 0);
    for (int c = 0; c < spec.channels; ++c) {
      input.push_back(
          std::clamp<long>(std::lround(mean + deviation * Gaussian(random)), -128, 127));
    }
  }
  graph = Calibrate(graph, {1, [this](size_t) { return std::vector<Bytes>{input}; }}).graph;
}

NormError NormCase::ErrorIn(Session& session) const {
  const Operator& op = graph.operators[0];
  const Tensor& out = graph.tensors[op.output()];
  const Tensor tensors[] = {graph.tensors[op.inputs[0]], {"exact", DataType::kFloat32, out.shape}};
  const Bytes exact =
      reference::Evaluate(tensors, {op.kind, {0}, {1}}, std::vector<ByteView>{input})[0];
  const Bytes actual = session.ReadTensor(op.output());
  NormError error{};
  for (size_t i = 0; i < actual.size(); ++i) {
    const double level =
        Load<float>(exact, 4 * i) / out.quantization.scale() + out.quantization.zero_point();
    const double off = std::abs(Load<int8_t>(actual, i) - std::clamp(level, -128.0, 127.0));
    error = {error.rms + off * off, std::max(error.most, off)};
  }
  return {std::sqrt(error.rms / actual.size()), error.most};
}

}  // namespace rocket::selftest
