// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/recurrent.h"

#include "userspace/ir/ops/elementwise.h"
#include "userspace/ir/ops/quantisation.h"

namespace rocket {
namespace {

using UnitValues = std::vector<double>;

// Takes one sequence of the batch through one step.
class CellStep {
 public:
  // `row` counts the rows of the products, and `seen` is the state as the weights see it.
  CellStep(const Recurrent& layer, const OpData& op, size_t row, std::span<const double> seen)
      : layer_(layer), op_(op), units_(seen.size()), row_(row), seen_(seen) {}

  void Rnn(std::span<double> state) const {
    for (size_t u = 0; u < units_; ++u) state[u] = layer_.candidate(Clipped(Sum(0, u)));
  }

  void Gru(std::span<double> state) const {
    UnitValues resets(units_), kept(seen_.begin(), seen_.end());
    for (size_t u = 0; u < units_; ++u) {
      resets[u] = layer_.gate(Clipped(Sum(1, u)));
      if (!layer_.resets_product) kept[u] *= resets[u];
    }
    for (size_t u = 0; u < units_; ++u) {
      double recalled = Product(2, u, kept) + op_.Real(u, Recurrent::kCandidateBias);
      if (layer_.resets_product) recalled *= resets[u];
      const double update = layer_.gate(Clipped(Sum(0, u)));
      state[u] =
          (1 - update) * layer_.candidate(Clipped(Given(2, u) + recalled)) + update * state[u];
    }
  }

  void Lstm(std::span<double> state, std::span<double> cell) const {
    for (size_t u = 0; u < units_; ++u) {
      const auto gate = [&](size_t index) {
        const bool peeps = op_.inputs.size() > Recurrent::kPeepholes;
        const double peephole =
            peeps ? op_.Real(index * units_ + u, Recurrent::kPeepholes) * cell[u] : 0;
        return layer_.gate(Clipped(Sum(index, u) + peephole));
      };
      const double input = gate(0), forget = layer_.coupled ? 1 - input : gate(2);
      cell[u] = std::clamp<double>(forget * cell[u] + input * layer_.candidate(Clipped(Sum(3, u))),
                                   -layer_.cell_clip, layer_.cell_clip);
      state[u] = gate(1) * layer_.output(cell[u]);
    }
  }

 private:
  double Clipped(double x) const { return std::clamp<double>(x, -layer_.clip, layer_.clip); }
  double Given(size_t gate, size_t unit) const {
    return op_.Real((row_ * layer_.gates() + gate) * units_ + unit);
  }
  double Product(size_t gate, size_t unit, std::span<const double> state) const {
    double sum = 0;
    for (size_t k = 0; k < units_; ++k)
      sum += state[k] * op_.Real((gate * units_ + unit) * units_ + k, Recurrent::kWeights);
    return sum;
  }
  double Sum(size_t gate, size_t unit) const {
    return Given(gate, unit) + Product(gate, unit, seen_);
  }

  const Recurrent& layer_;
  const OpData& op_;
  size_t units_;
  size_t row_;
  std::span<const double> seen_;
};

}  // namespace

double GateFunction::operator()(double x) const {
  using Function = Unary::Function;
  switch (kind) {
    case Kind::kSigmoid:
      return Unary{Function::kSigmoid}(x);
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kRelu:
      return std::max(x, 0.0);
    case Kind::kAffine:
      return a * x + b;
    case Kind::kLeakyRelu:
      return Unary{Function::kLeakyRelu, a}(x);
    case Kind::kThresholdedRelu:
      return x > a ? x : 0;
    case Kind::kScaledTanh:
      return a * std::tanh(b * x);
    case Kind::kHardSigmoid:
      return Unary{Function::kHardSigmoid, a, b}(x);
    case Kind::kElu:
      return Unary{Function::kElu, a}(x);
    case Kind::kSoftsign:
      return x / (1 + std::abs(x));
    default:  // Only kSoftplus is left.
      return Unary{Function::kSoftplus}(x);
  }
}

OpTraits Recurrent::Traits() const {
  const bool lstm = cell == Cell::kLstm;
  const size_t inputs = cell == Cell::kRnn ? 4 : 5;
  return {.name = SavedNames(cell)[static_cast<int>(cell)],
          .min_inputs = inputs,
          .max_inputs = inputs + lstm,
          .outputs = size_t{2} + lstm,
          .expensive = true};
}

std::vector<Shape> Recurrent::OutputShapes(const OpTensors& op) const {
  Require(op.in().rank() == 3, "its input needs three dimensions");
  const int steps = op.in().shape[0], batch = op.in().shape[1], units = op.in(kWeights).channels();
  const int rows = ToSize(int64_t{gates()} * units);
  RequireShape(op.in(kWeights), {rows, units});
  RequireShape(op.in(), {steps, batch, rows});
  RequireShape(op.in(kFirstState), {batch, units});
  RequireShape(op.in(kLengths), {batch});
  if (cell == Cell::kGru) RequireShape(op.in(kCandidateBias), {units});
  if (cell == Cell::kLstm) RequireShape(op.in(kFirstCell), {batch, units});
  if (op.inputs.size() > kPeepholes) RequireShape(op.in(kPeepholes), {3 * units});
  std::vector<Shape> shapes(Traits().outputs, {batch, units});
  shapes[0] = {steps, batch, units};
  return shapes;
}

void Recurrent::Check(const OpTensors& op) const {
  for (size_t i = 0; i < op.inputs.size(); ++i)
    i == kLengths ? RequireIndices(op.in(i)) : RequireReal(op.in(i));
  for (size_t i = 0; i < op.outputs.size(); ++i) RequireReal(op.out(i));
  Require(clip > 0 && cell_clip > 0, "its clip is not positive");
  RequireWorkInLimit(MultiplyAccumulates(op));
}

std::vector<int> Recurrent::Lengths(const OpData& op) {
  std::vector<int> lengths(op.in(kLengths).elements());
  for (size_t i = 0; i < lengths.size(); ++i) {
    const int64_t length = op.Integer(i, kLengths);
    Require(length >= 0 && length <= op.in().shape[0], "'{}' holds the length {}, for {} steps",
            op.in(kLengths).name, length, op.in().shape[0]);
    lengths[i] = length;
  }
  return lengths;
}

std::vector<Bytes> Recurrent::Evaluate(const OpData& op) const {
  const std::vector<int> lengths = Lengths(op);
  const size_t batch = lengths.size(), units = op.in(kWeights).channels();
  // These are the outputs, in their order.
  std::array values = {UnitValues(op.out().elements()), UnitValues(batch * units),
                       UnitValues(batch * units)};
  for (size_t i = 0; i < batch * units; ++i) {
    if (lengths[i / units] == 0) continue;
    values[1][i] = op.Real(i, kFirstState);
    if (cell == Cell::kLstm) values[2][i] = op.Real(i, kFirstCell);
  }
  for (int step = 0; step < op.in().shape[0]; ++step) {
    UnitValues seen = values[1];
    if (quantises_state) DynamicSteps::Round(std::span(seen));
    for (size_t b = 0; b < batch; ++b) {
      if (step >= lengths[b]) continue;
      const auto part = [&](UnitValues& all) { return std::span(all).subspan(b * units, units); };
      const size_t row = (reverse ? lengths[b] - 1 - step : step) * batch + b;
      const CellStep next(*this, op, row, part(seen));
      if (cell == Cell::kRnn) next.Rnn(part(values[1]));
      if (cell == Cell::kGru) next.Gru(part(values[1]));
      if (cell == Cell::kLstm) next.Lstm(part(values[1]), part(values[2]));
      std::ranges::copy(part(values[1]), &values[0][row * units]);
    }
  }
  std::vector<Bytes> results(op.outputs.size());
  for (size_t n = 0; n < results.size(); ++n)
    results[n] = op.ForOutput(n).Each([&](size_t i) { return values[n][i]; });
  return results;
}

}  // namespace rocket
