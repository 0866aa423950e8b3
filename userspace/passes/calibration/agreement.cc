// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/agreement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "userspace/base/error.h"
#include "userspace/passes/rewrites.h"

namespace rocket::calibration {
namespace {

constexpr double kMostTypical = 0.15, kMostWorst = 0.3;
// Fewer values than this have no deviation to speak of.
constexpr size_t kEnoughValues = 8;
// A sample that is nearly silent is judged as one of this share of the usual deviation.
constexpr double kLeastDeviation = 0.25;
// A sigmoid's slope is at most a quarter, so a lone score moves by under 0.05 even where its error
// is twice the worst that the samples may show.
constexpr double kLoneScoreDeviation = 0.3;
constexpr size_t kMostLoneScores = 4;

bool Is(const Operator* op, Unary::Function function) {
  return op != nullptr && op->As<Unary>() && op->As<Unary>()->function == function;
}

// An output is followed back to the tensors that it is put together from, since each has a scale of
// its own, and past a last step that would hide or exaggerate an error, such as a sigmoid.
std::vector<Probe> FindProbes(const Graph& graph) {
  std::vector<const Operator*> writers(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.outputs) writers[id] = &op;
  }
  std::vector<bool> visited(graph.tensors.size());
  std::vector<Probe> probes;
  for (const TensorId output : graph.outputs) {
    struct Step {
      TensorId id;
      const char* before;
      bool part;
    };
    for (std::vector<Step> open{{output, nullptr, false}}; !open.empty();) {
      const auto [id, before, part] = open.back();
      open.pop_back();
      const Operator* const op = writers[id];
      if (op == nullptr || visited[id] || graph.tensors[id].empty()) continue;
      visited[id] = true;
      const Operator* const source = writers[op->inputs[0]];
      const auto* binary = op->As<Binary>();
      if (binary != nullptr && binary->function == Binary::Function::kDivide &&
          Is(source, Unary::Function::kExp)) {
        // Some exporters spell a softmax out in ways that the importer does not fuse.
        open.push_back({source->inputs[0], "softmax", part});
        continue;
      }
      const bool decides =
          Is(op, Unary::Function::kSigmoid) || op->As<Softmax>() || op->traits().ranks;
      const bool moves = op->As<Reshape>() || op->As<Transpose>() || op->As<Concatenate>() ||
                         (op->As<Slice>() && source != nullptr && source->As<Detect>()) ||
                         Is(op, Unary::Function::kRoundToHalf);
      if (decides || moves) {
        for (auto input = op->inputs.rbegin(); input != op->inputs.rend(); ++input)
          open.push_back({*input, decides ? Name(*op) : before, part || op->inputs.size() > 1});
        continue;
      }
      std::string description = fmt::format("output '{}'", graph.tensors[output].name);
      if (part) description += fmt::format(", part '{}'", graph.tensors[id].name);
      if (before != nullptr) description += fmt::format(", before its {}", before);
      const std::string_view last_step = before == nullptr ? "" : before;
      const Tensor& tensor = graph.tensors[id];
      probes.push_back({id, description,
                        last_step == "sigmoid" && tensor.elements() <= kMostLoneScores,
                        last_step == "softmax" && !part && tensor.pixels() * tensor.batch() == 1});
    }
  }
  return probes;
}

// Returns the standard deviation. With few values, their RMS stands in for it.
double Deviation(double sum, double squares, size_t count) {
  const double mean = count < kEnoughValues ? 0 : sum / count;
  return std::sqrt(std::max(squares / std::max<size_t>(count, 1) - mean * mean, 0.0));
}

}  // namespace

double Difference::severity() const { return std::max(typical / kMostTypical, worst / kMostWorst); }

double Severity(const std::vector<Difference>& differences) {
  double severity = 0;
  for (const Difference& one : differences) severity = std::max(severity, one.severity());
  return severity;
}

Comparison::Comparison(const Graph& original, const SampleSets& samples,
                       const std::vector<Observed>& seen)
    : probes_(FindProbes(original)) {
  for (const Sample& sample : samples.checking) samples_.push_back(&sample);
  // A few values can agree by chance.
  if (std::ranges::any_of(probes_, [&](const Probe& probe) {
        return original.tensors[probe.id].elements() < kEnoughValues;
      })) {
    for (const Sample& sample : samples.mirrored) samples_.push_back(&sample);
  }
  for (const Sample* sample : samples_) expected_.push_back(Run(original, *sample));
  FindDeviations(seen);
}

void Comparison::FindDeviations(const std::vector<Observed>& seen) {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    std::vector<double>& deviations = deviations_.emplace_back();
    const Observed& overall = seen[probes_[probe].id];
    for (const Values& values : expected_) {
      double sum = 0, squares = 0;
      size_t count = 0;
      for (const double value : values[probe]) {
        if (!std::isfinite(value)) continue;
        sum += value;
        squares += value * value;
        ++count;
      }
      // A small output varies from sample to sample, and not within one.
      if (count < kEnoughValues && overall.finite) {
        sum += std::accumulate(overall.sums.begin(), overall.sums.end(), 0.0);
        squares += overall.squares;
        count += overall.count * overall.sums.size();
      }
      deviations.push_back(Deviation(sum, squares, count));
    }
    std::vector<double> sorted = deviations;
    std::ranges::sort(sorted);
    for (double& deviation : deviations) {
      deviation = probes_[probe].lone_score
                      ? kLoneScoreDeviation
                      : std::max({deviation, kLeastDeviation * sorted[sorted.size() / 2], 1e-20});
    }
  }
}

Comparison::Values Comparison::Run(const Graph& graph, const Sample& sample) const {
  std::map<TensorId, size_t> places;
  for (const Probe& probe : probes_) places.emplace(probe.id, places.size());
  Values values(probes_.size());
  Evaluate(graph, sample, [&](TensorId id, ByteView data) {
    const auto place = places.find(id);
    const Tensor& tensor = graph.tensors[id];
    for (size_t i = 0, count = place == places.end() ? 0 : tensor.elements(); i < count; ++i)
      values[place->second].push_back(RealAt(tensor, data, i));
  });
  return values;
}

std::vector<Difference> Comparison::Of(Graph quantised, std::vector<size_t> samples) const {
  // Tables are what the compiler will use, and are far quicker than the formulas.
  for (const Probe& probe : probes_) quantised.outputs.push_back(probe.id);
  Tabulate(quantised);
  if (samples.empty()) {
    samples.resize(samples_.size());
    std::iota(samples.begin(), samples.end(), 0);
  }
  std::vector<Difference> differences(probes_.size());
  for (const size_t sample : samples) {
    const Values actual = Run(quantised, *samples_[sample]);
    for (size_t probe = 0; probe < probes_.size(); ++probe) {
      const std::vector<float>&ours = actual[probe], &theirs = expected_[sample][probe];
      double sum = 0, squares = 0;
      for (size_t i = 0; i < theirs.size(); ++i) {
        const double off = std::isfinite(theirs[i]) ? double{ours[i]} - theirs[i] : 0;
        squares += std::isnan(off) ? HUGE_VAL : off * off;
        sum += off;
      }
      if (probes_[probe].relative && std::isfinite(squares))
        squares = std::max(squares - sum * sum / theirs.size(), 0.0);
      const double share = std::sqrt(squares / theirs.size()) / deviations_[probe][sample];
      Difference& difference = differences[probe];
      difference.typical = std::hypot(difference.typical, share / std::sqrt(samples.size()));
      if (share < difference.worst) continue;
      difference.worst = share;
      difference.worst_sample = sample;
    }
  }
  return differences;
}

std::vector<std::string> Comparison::Describe(const std::vector<Difference>& differences,
                                              std::vector<std::string> lines) const {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    const auto& [typical, worst, sample] = differences[probe];
    lines.push_back(probes_[probe].description +
                    (probes_[probe].lone_score
                         ? fmt::format(": off by {:.2f}, and {:.2f} at worst",
                                       typical * kLoneScoreDeviation, worst * kLoneScoreDeviation)
                         : fmt::format(": off by {:.1f}% of its deviation, and {:.1f}% at worst",
                                       100 * typical, 100 * worst)));
  }
  return lines;
}

}  // namespace rocket::calibration
