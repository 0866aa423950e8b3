// SPDX-License-Identifier: MIT
#include "userspace/passes/curves.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "userspace/base/half.h"

namespace rocket {
namespace {

constexpr size_t kMaxFormulaSteps = 24;
// These are shares of the table's largest value. The table reaches out until the function is this
// close to its asymptote, and is of no use if it is further off than that anywhere.
constexpr double kTailError = 0x1p-15;
constexpr double kTableError = 0x1p-11;

struct Asymptote {
  double x, y, slope;

  double Distance(double at, double value) const { return std::abs(y + (at - x) * slope - value); }
};

bool IsCurved(const Graph& graph, const Operator& op) {
  using enum Unary::Function;
  if (const auto* unary = op.As<Unary>()) {
    return unary->function != kClip && unary->function != kLeakyRelu &&
           unary->function != kRoundToHalf;
  }
  const auto function = op.As<Binary>()->function;
  return function == Binary::Function::kMultiply &&
         std::ranges::none_of(op.inputs, [&](TensorId id) { return graph.tensors[id].constant(); });
}

double PeakOf(std::span<const double> values) {
  double peak = 0;
  for (const double value : values) peak = Maximum(peak, std::abs(value));
  return peak;
}

}  // namespace

CurveFitter::CurveFitter(const Graph& graph, const std::vector<bool>& barred, int knots)
    : graph_(graph),
      barred_(barred),
      knots_(knots),
      sources_(ElementwiseSources(
          graph, [](const Tensor& tensor) { return tensor.type == DataType::kFloat32; })),
      writers_(graph.tensors.size()) {
  for (const Operator& op : graph.operators) writers_[op.output()] = &op;
  // The probes cover fp16's range, each about a fifth further from 0 than the one before.
  for (int i = -80; i <= 80; ++i) probes_.push_back(std::sinh(i * 0.18) * 0.073);
}

// Returns the last operators that compute `id` from its source, in the graph's order.
CurveFitter::Formula CurveFitter::FormulaOf(TensorId id) const {
  Formula formula;
  const auto add = [&](TensorId result) {
    const Operator* const op = writers_[result];
    if (sources_[result] >= 0 && !barred_[result] && (op->As<Unary>() || op->As<Binary>()) &&
        graph_.tensors[result].type == DataType::kFloat32 && formula.size() < kMaxFormulaSteps &&
        std::ranges::count(formula, op) == 0) {
      formula.push_back(op);
    }
  };
  add(id);
  for (size_t next = 0; next < formula.size();) std::ranges::for_each(formula[next++]->inputs, add);
  std::ranges::sort(formula);
  return formula;
}

// Returns the only variable that the formula reads from outside itself, if it reads only one.
std::optional<TensorId> CurveFitter::ArgumentOf(const Formula& formula) const {
  std::set<TensorId> outside;
  for (const Operator* op : formula) {
    for (const TensorId id : op->inputs) {
      if (!graph_.tensors[id].constant() && std::ranges::count(formula, writers_[id]) == 0)
        outside.insert(id);
    }
  }
  return outside.size() == 1 ? std::optional(*outside.begin()) : std::nullopt;
}

std::vector<double> CurveFitter::ValuesAt(const Formula& formula,
                                          const std::vector<double>& points) const {
  std::map<TensorId, std::vector<double>> known;
  const auto values = [&](TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.constant()) return std::vector(points.size(), RealAt(tensor, tensor.data, 0));
    return known.contains(id) ? known[id] : points;
  };
  for (const Operator* op : formula) {
    std::vector<double> result = values(op->inputs[0]);
    if (const auto* binary = op->As<Binary>()) {
      const std::vector<double> second = values(op->inputs[1]);
      for (size_t i = 0; i < result.size(); ++i)
        result[i] = Activate(binary->activation, (*binary)(result[i], second[i]));
    } else {
      std::ranges::transform(result, result.begin(), *op->As<Unary>());
    }
    known[op->output()] = std::move(result);
  }
  return known[formula.back()->output()];
}

// Walks in from the probe at `end`, and returns where the function first leaves its asymptote by
// more than `error`, together with the asymptote's slope.
std::pair<double, double> CurveFitter::Tail(const Formula& formula,
                                            const std::vector<double>& probed, size_t end,
                                            double error) const {
  const int inwards = end == 0 ? 1 : -1;
  size_t at = end + inwards;
  const Asymptote line{probes_[end], probed[end],
                       (probed[at] - probed[end]) / (probes_[at] - probes_[end])};
  const size_t other_end = probes_.size() - 1 - end;
  while (at != other_end && line.Distance(probes_[at], probed[at]) <= error) at += inwards;
  double near = probes_[at - inwards], far = probes_[at];
  for (int halvings = 0; halvings < 10; ++halvings) {
    const double middle = (near + far) / 2;
    (line.Distance(middle, ValuesAt(formula, {middle})[0]) <= error ? near : far) = middle;
  }
  return {near, line.slope};
}

std::optional<PiecewiseLinear> CurveFitter::Fit(const Formula& formula,
                                                const std::vector<double>& probed) const {
  // The span depends on the largest value within it, so a first guess at that is improved on.
  double low = -1, high = 1, below = 0, above = 0;
  for (int round = 0; round < 2; ++round) {
    const double error = kTailError * PeakOf(ValuesAt(formula, {low, (low + high) / 2, high}));
    std::tie(low, below) = Tail(formula, probed, 0, error);
    std::tie(high, above) = Tail(formula, probed, probes_.size() - 1, error);
  }
  // The NPU scales the input by an fp16 value, which must not make the span any shorter.
  const int half = knots_ / 2;
  const float density = FromHalf(ToHalf(2 * half / std::max(high - low, 1.0)) - 1);
  PiecewiseLinear table{.centre = static_cast<float>((low + high) / 2),
                        .density = density,
                        .slope_below = static_cast<float>(below),
                        .slope_above = static_cast<float>(above)};
  // The even points are the knots. The others, and the probes, show how good the table is.
  std::vector<double> points(2 * knots_ - 1);
  for (int i = 0; i < std::ssize(points); ++i)
    points[i] = table.centre + (0.5 * i - half) / density;
  const std::vector<double> values = ValuesAt(formula, points);
  const double peak = PeakOf(values);
  if (!(peak > 0x1p-14 && peak < 0x1p14 && std::abs(below) < 256 && std::abs(above) < 256))
    return std::nullopt;
  int exponent = 0;
  const double fraction = std::frexp(peak / INT16_MAX, &exponent);
  table.unit = std::ldexp(std::ceil(std::ldexp(fraction, 15)), exponent - 15);
  for (size_t i = 0; i < values.size(); i += 2)
    table.values.push_back(std::round(values[i] / table.unit) * table.unit);
  const auto close = [&](double x, double y) {
    return std::abs(table(x) - y) <= kTableError * std::max(peak, std::abs(y));
  };
  if (!std::ranges::equal(points, values, close) || !std::ranges::equal(probes_, probed, close))
    return std::nullopt;
  return table;
}

std::optional<Operator> CurveFitter::TableFor(TensorId id) {
  const auto curved = [&](const Operator* op) { return IsCurved(graph_, *op); };
  // If the whole formula has no table, its later part may.
  for (Formula formula = FormulaOf(id); std::ranges::any_of(formula, curved);
       formula.erase(formula.begin())) {
    const std::optional<TensorId> argument = ArgumentOf(formula);
    if (!argument || graph_.tensors[*argument].type != DataType::kFloat32) continue;
    const std::vector<double> probed = ValuesAt(formula, probes_);
    if (!std::isfinite(PeakOf(probed))) continue;
    const auto [found, added] = fitted_.try_emplace(probed);
    if (added) found->second = Fit(formula, probed);
    if (found->second) return Operator{*found->second, {*argument}, {id}};
  }
  return std::nullopt;
}

}  // namespace rocket
