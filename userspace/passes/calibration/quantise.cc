// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/quantise.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/passes/calibration/agreement.h"
#include "userspace/passes/calibration/biases.h"
#include "userspace/passes/calibration/draft.h"

namespace rocket {
namespace calibration {
namespace {

// Finding the sensitive layers may take this many multiply-accumulates. Past that, layers are tried
// in groups.
constexpr double kMostSearchWork = 2e11;
constexpr size_t kLeastGroups = 8, kMostGroups = 48, kMostSearchSamples = 2;
// A trip to the CPU and back is taken to cost this share of all multiply-accumulates.
constexpr double kTripCost = 0.002;
// Lone fully connected layers are left in float if they have at most this share.
constexpr double kMostLoneWork = 0.25;

// Convolutions are named by their outputs.
struct Layer {
  TensorId id;
  double macs;
};

struct Attempt : Draft {
  std::vector<Layer> layers;  // These are the layers in eight bits.
  std::set<TensorId> on_cpu;
  std::vector<Difference> differences;

  bool agrees() const { return Severity(differences) <= 1; }
};

// Neighbouring layers, and the square of the severity that they alone cause at each probe.
struct Group {
  std::vector<TensorId> ids;
  double macs = 0;
  std::vector<double> harm;
};

class Search {
 public:
  Search(const Graph& graph, const SampleSets& samples, const NpuQuery& on_npu,
         const Progress& progress)
      : graph_(graph),
        on_npu_(on_npu),
        progress_(progress),
        samples_(samples),
        drafter_(graph, samples, progress),
        comparison_(graph, samples, drafter_.seen()) {}

  Calibrated Run() const {
    Attempt all = Settle({});
    if (const std::set<TensorId> lone = LoneProducts(all.graph); !lone.empty()) all = Settle(lone);
    Judge(all);
    if (all.agrees()) return Finish(std::move(all), 0);
    all.graph = {};
    // This bisects for the fewest groups that must stay in float. With all of them, it is the
    // original.
    const std::vector<Group> order = MostHarmfulFirst(MeasureGroups(all));
    std::optional<Attempt> best;
    for (size_t fails = TooFew(order), agrees = order.size(); fails + 1 < agrees;) {
      const size_t count = (fails + agrees) / 2;
      std::set<TensorId> on_cpu = all.on_cpu;
      for (const Group& group : std::span(order).first(count))
        on_cpu.insert(group.ids.begin(), group.ids.end());
      Attempt attempt = Settle(std::move(on_cpu));
      Judge(attempt);
      (attempt.agrees() ? agrees : fails) = count;
      if (attempt.agrees()) best = std::move(attempt);
    }
    if (!best || best->layers.empty()) {
      Fail(ErrorKind::kUnsupported,
           "in eight bits the model does not agree with itself in float, whichever layers are left "
           "in float. Give more typical samples, or run it without calibration.\n{}",
           Join(comparison_.Describe(all.differences, samples_.summary), "\n"));
    }
    const size_t spared = all.layers.size() - best->layers.size();
    return Finish(std::move(*best), spared);
  }

 private:
  void Judge(Attempt& attempt) const {
    CorrectBiases(graph_, attempt.seen, samples_.fitting, attempt.graph);
    attempt.differences = comparison_.Of(attempt.graph);
  }

  // Quantises all that the compiler then puts on the NPU, but for `on_cpu`.
  Attempt Settle(std::set<TensorId> on_cpu) const {
    Attempt attempt;
    attempt.on_cpu = std::move(on_cpu);
    std::vector<bool> moved(graph_.tensors.size());
    for (const Operator& op : graph_.operators) moved[op.output()] = op.traits().only_moves;
    const TensorRanges& ranges = attempt.ranges;
    for (bool settled = false; !settled;) {
      attempt.graph = {};
      static_cast<Draft&>(attempt) = drafter_.Make(attempt.on_cpu);
      settled = true;
      const std::vector<bool> on_npu = on_npu_(attempt.graph);
      for (TensorId id = 0; id < std::ssize(ranges); ++id) {
        if (ranges[id] && !moved[id] && !on_npu[id]) settled &= !attempt.on_cpu.insert(id).second;
      }
    }
    for (const Operator& op : graph_.operators) {
      if (op.As<Convolution>() && ranges[op.output()])
        attempt.layers.push_back({op.output(), 1.0 * MultiplyAccumulates(graph_.tensors, op)});
    }
    return attempt;
  }

  // A fully connected layer between operators of the CPU takes a submit of its own either way, and
  // the NPU can run it in float too. So eight bits gain it little, unless it is much of the work.
  std::set<TensorId> LoneProducts(const Graph& quantised) const {
    const std::vector<Tensor>& tensors = quantised.tensors;
    const auto has_eight_bits = [&](TensorId id) { return tensors[id].quantised(); };
    std::set<TensorId> chained;
    for (const Operator& op : quantised.operators) {
      if (op.As<Convert>() || !has_eight_bits(op.output())) continue;
      for (const TensorId id : op.inputs) {
        if (id < std::ssize(graph_.tensors) && has_eight_bits(id))
          chained.insert({id, op.output()});
      }
    }
    std::set<TensorId> lone;
    double macs = 0;
    for (const Operator& op : graph_.operators) {
      if (!IsFullyConnected(graph_.tensors, op) || !has_eight_bits(op.output()) ||
          chained.contains(op.output()))
        continue;
      lone.insert(op.output());
      macs += MultiplyAccumulates(graph_.tensors, op);
    }
    return macs <= kMostLoneWork * macs_ ? lone : std::set<TensorId>();
  }

  // Quantises one group at a time, on the samples that fared worst. Errors add up as squares.
  std::vector<Group> MeasureGroups(const Attempt& all) const {
    std::vector<Difference> worst = all.differences;
    std::ranges::sort(worst, std::greater(), &Difference::severity);
    std::vector<size_t> samples;
    for (const Difference& one : worst) {
      if (one.severity() > 1 && samples.size() < kMostSearchSamples &&
          std::ranges::count(samples, one.worst_sample) == 0) {
        samples.push_back(one.worst_sample);
      }
    }
    const size_t affordable =
        std::clamp<double>(kMostSearchWork / (macs_ * samples.size()), kLeastGroups, kMostGroups);
    std::vector<Group> groups(std::min(affordable, all.layers.size()));
    for (size_t i = 0; i < all.layers.size(); ++i) {
      Group& group = groups[i * groups.size() / all.layers.size()];
      group.ids.push_back(all.layers[i].id);
      group.macs += all.layers[i].macs;
    }
    for (size_t i = 0; i < groups.size(); ++i) {
      std::set<TensorId> on_cpu = all.on_cpu;
      for (const Layer& layer : all.layers) on_cpu.insert(layer.id);
      for (const TensorId id : groups[i].ids) on_cpu.erase(id);
      for (const Difference& one : comparison_.Of(drafter_.Make(on_cpu).graph, samples))
        groups[i].harm.push_back(std::min(std::pow(one.severity(), 2), 1e12));
      if (progress_) progress_(i + 1, groups.size());
    }
    return groups;
  }

  // Orders the groups so that each is the one that does the worst probe most harm for the work that
  // it takes off the CPU.
  std::vector<Group> MostHarmfulFirst(std::vector<Group> groups) const {
    for (auto next = groups.begin(); next != groups.end(); ++next) {
      std::vector<double> harm(comparison_.probes().size());
      for (const Group& group : std::span(next, groups.end()))
        std::ranges::transform(harm, group.harm, harm.begin(), std::plus());
      const size_t probe = std::ranges::max_element(harm) - harm.begin();
      std::iter_swap(next,
                     std::ranges::max_element(next, groups.end(), {}, [&](const Group& group) {
                       return group.harm[probe] / (group.macs + kTripCost * macs_);
                     }));
    }
    return groups;
  }

  // Returns the most groups of the order that are too few for some lone score. Errors can cancel in
  // one value by chance, and so those of the remaining groups must be small each by itself.
  size_t TooFew(const std::vector<Group>& order) const {
    std::vector<double> harm(comparison_.probes().size());
    for (size_t count = order.size(); count-- > 0;) {
      for (size_t probe = 0; probe < harm.size(); ++probe) {
        harm[probe] += order[count].harm[probe];
        if (comparison_.probes()[probe].lone_score && harm[probe] > 1) return count;
      }
    }
    return 0;
  }

  Calibrated Finish(Attempt attempt, size_t spared) const {
    double macs = 0;
    for (const Layer& layer : attempt.layers) macs += layer.macs;
    std::vector<std::string> report = comparison_.Describe(attempt.differences, samples_.summary);
    if (spared > 0)
      report.push_back(fmt::format("{} layer(s) stay in float, so that the outputs agree", spared));
    report.push_back(
        fmt::format("{} layer(s) are in int8, with {:.1f}% of the multiply-accumulates",
                    attempt.layers.size(), std::floor(1000 * macs / std::max(macs_, 1.0)) / 10));
    GuardEntries(attempt.graph);
    return {std::move(attempt.graph), std::move(report)};
  }

  // Ahead of the first layer, a run can tell that its input is nothing like the samples.
  void GuardEntries(Graph& quantised) const {
    const std::vector<bool> behind = BehindLayers(quantised);
    for (Operator& op : quantised.operators) {
      auto* const convert = op.kind.As<Convert>();
      if (convert != nullptr && op.output() >= std::ssize(graph_.tensors))
        convert->guarded = quantised.tensors[op.output()].quantised() && !behind[op.output()];
    }
  }

  const Graph& graph_;
  const NpuQuery& on_npu_;
  const Progress& progress_;
  const SampleSets& samples_;
  Drafter drafter_;
  Comparison comparison_;
  double macs_ = MultiplyAccumulates(graph_);
};

}  // namespace
}  // namespace calibration

bool NeedsCalibration(const Graph& graph) {
  return std::ranges::any_of(graph.operators, [&](const Operator& op) {
    return calibration::IsFloatConvolution(graph, op) ||
           (op.As<Norm>() && graph.tensors[op.inputs[0]].quantised());
  });
}

Calibrated Quantise(const Graph& graph, const Samples& samples, const NpuQuery& on_npu,
                    const Progress& progress) {
  if (!NeedsCalibration(graph)) return {graph};
  const calibration::SampleSets sets = calibration::DivideSamples(graph, samples);
  return calibration::Search(graph, sets, on_npu, progress).Run();
}

}  // namespace rocket
