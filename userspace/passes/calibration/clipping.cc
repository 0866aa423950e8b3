// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/clipping.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "userspace/cpu/operators.h"

namespace rocket::calibration {
namespace {

// A squared error from clipping counts this many times one from rounding. Rounding errors average
// out in the next layer, whereas large values come in patches, and are what a network looks for.
constexpr double kClippingWeight = 4;
// A histogram of fewer values than this says little of the tails.
constexpr size_t kEnoughForTails = 4096;
// A tensor of which the samples show few values, such as a pooled one, gets this much more range.
constexpr float kHeadroom = 1.3;
// The ends that are tried lie this far apart, and go down to a twentieth of the range.
constexpr double kEndRatio = 0.95;
constexpr int kEnds = 60;

// The operators that compute an elementwise function of one tensor, such as a spelled-out SiLU.
struct Formula {
  std::vector<const Operator*> steps;
  std::set<TensorId> results;  // Other operators read these. The source may be among them.
};

std::map<TensorId, Formula> FindFormulas(const Graph& graph) {
  const std::vector<TensorId> sources =
      ElementwiseSources(graph, [](const Tensor&) { return true; });
  std::map<TensorId, Formula> formulas;
  const auto read = [&](TensorId id) {
    formulas[sources[id] < 0 ? id : sources[id]].results.insert(id);
  };
  for (const Operator& op : graph.operators) {
    if (sources[op.output()] >= 0) {
      formulas[sources[op.output()]].steps.push_back(&op);
    } else {
      std::ranges::for_each(op.inputs, read);
    }
  }
  std::ranges::for_each(graph.outputs, read);
  return formulas;
}

// Returns what a formula with one result makes of each of `values`.
std::vector<float> Apply(const Graph& graph, TensorId source, const Formula& formula,
                         const std::vector<float>& values) {
  Graph small;
  std::map<TensorId, TensorId> ids;
  const auto find = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    Tensor copy{tensor.name, tensor.type, {static_cast<int>(values.size())}, tensor.quantization};
    if (tensor.constant()) {
      copy.shape = {1};
      copy.data = ToBytes(ByteView(tensor.data).first(SizeOf(tensor.type)));
    }
    if (!ids.contains(id)) ids[id] = small.Add(std::move(copy));
    return ids[id];
  };
  small.inputs = {find(source)};
  for (const Operator* op : formula.steps)
    small.operators.push_back({op->kind, Transformed(op->inputs, find), {find(op->output())}});
  small.outputs = {find(*formula.results.begin())};
  const Bytes input = ToBytes(values);
  const Bytes output = RunGraph(small, std::vector<ByteView>{input}, cpu::Evaluate)[0];
  std::vector<float> results(values.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = RealAt(small.tensors[small.outputs[0]], output, i);
  return results;
}

// The error is measured behind `function`, so a range need not hold what that flattens anyway.
Interval LeastErrorRange(const Observed& seen, auto function) {
  const std::vector<Histogram::Bin> bins = seen.histogram.Bins();
  const float nudge = seen.all.width() / 512;
  std::vector<float> points;
  for (const Histogram::Bin& bin : bins) {
    const float value = std::clamp(bin.value, seen.all.least, seen.all.most);
    points.insert(points.end(), {value, value - nudge, value + nudge});
  }
  const size_t first_end = points.size();
  for (int i = 0; i < kEnds; ++i) {
    for (const float end : {seen.all.least, seen.all.most})
      points.push_back(end * std::pow(kEndRatio, i));
  }
  const std::vector<float> results = function(points);
  if (!std::ranges::all_of(results, [](float result) { return std::isfinite(result); }))
    return seen.all;
  // For each end, these add up the error of clipping there, and the squared slopes up to it.
  std::vector<double> clipping(2 * kEnds), slopes(2 * kEnds);
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    const double slope = (double{results[3 * bin + 2]} - results[3 * bin + 1]) / (2 * nudge);
    for (size_t end = bins[bin].value > 0; end < clipping.size(); end += 2) {
      const bool clipped = std::abs(points[3 * bin]) > std::abs(points[first_end + end]);
      const double off = double{results[3 * bin]} - results[first_end + end];
      (clipped ? clipping : slopes)[end] += bins[bin].count * (clipped ? off * off : slope * slope);
    }
  }
  Interval best = seen.all;
  double least_error = HUGE_VAL;
  for (int low = 0; low < 2 * kEnds; low += 2) {
    for (int high = 1; high < 2 * kEnds; high += 2) {
      const Interval range{points[first_end + low], points[first_end + high]};
      const double error = std::pow(range.width() / 255, 2) / 12 * (slopes[low] + slopes[high]) +
                           kClippingWeight * (clipping[low] + clipping[high]);
      if (error >= least_error) continue;
      least_error = error;
      best = range;
    }
  }
  return best;
}

}  // namespace

void FitRanges(const Graph& graph, std::vector<Observed>& seen) {
  const std::vector<bool> behind = BehindLayers(graph), ahead = AheadOfLayers(graph);
  std::map<TensorId, Formula> formulas = FindFormulas(graph);
  for (const Operator& op : graph.operators) {
    const TensorId id = op.output();
    Observed& one = seen[id];
    if (behind[id] && one.count < kEnoughForChannels) {
      one.range = {kHeadroom * one.all.least, kHeadroom * one.all.most};
      continue;
    }
    const auto is_ahead = [&](TensorId result) -> bool { return ahead[result]; };
    const Formula& formula = formulas[id];
    if (!behind[id] || !ahead[id] || !one.finite || one.count * one.sums.size() < kEnoughForTails ||
        one.all.width() < 1024 / Histogram::kReach || one.all.width() > Histogram::kReach ||
        !std::ranges::all_of(formula.results, is_ahead) ||
        std::ranges::count(graph.outputs, id) > 0)
      continue;
    // A whole holds the ranges of its parts, so that they can share its encoding.
    if (op.As<Concatenate>()) {
      one.range = {};
      for (const TensorId part : op.inputs)
        one.range = one.range.With(graph.tensors[part].constant() ? one.all : seen[part].range);
      continue;
    }
    one.range = LeastErrorRange(one, [&](const std::vector<float>& values) {
      return formula.results.size() == 1 ? Apply(graph, id, formula, values) : values;
    });
  }
}

}  // namespace rocket::calibration
