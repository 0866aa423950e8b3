// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/encodings.h"

#include <algorithm>
#include <cmath>

namespace rocket::calibration {
namespace {

// The widest part of a concatenation may have this many times the range of the narrowest.
constexpr double kMostDisparity = 64;
// A convolution averages its input's rounding errors; a network's user sees each one.
constexpr double kLeastStepsInside = 1;
constexpr double kLeastStepsAtTheEnd = 4;
// This is a share of the network's multiply-accumulates.
constexpr double kTinyShare = 0.001;

class RangeChooser {
 public:
  RangeChooser(const Graph& graph, const std::vector<Observed>& seen,
               const std::set<TensorId>& on_cpu)
      : graph_(graph),
        seen_(seen),
        on_cpu_(on_cpu),
        facts_(graph.tensors.size()),
        ranges_(graph.tensors.size()) {}

  TensorRanges Run() && {
    FindLayers();
    LookAhead();
    for (const Operator& op : graph_.operators) ChooseOutputRange(op);
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      DropIfUnused(*op);
      Unify(*op);
    }
    for (size_t id = 0; id < ranges_.size(); ++id) {
      if (facts_[id].origin >= 0) ranges_[id] = ranges_[facts_[id].origin];
    }
    return std::move(ranges_);
  }

 private:
  struct Facts {
    bool probabilities = false;
    bool ruined = false;       // One scale cannot hold its values.
    bool of_layer = false;     // It is the output of a convolution that gets eight bits.
    bool feeds_layer = false;  // It reaches a layer through operators that keep eight bits.
    bool read_on_cpu = false;  // An operator that works in float reads it, or the caller.
    bool read_whole = false;   // More than the next step of an elementwise formula reads it.
    bool used = false;         // It is read in eight bits, on the way to a layer.
    TensorId origin = -1;      // It only moves the stored values of this tensor.
  };

  template <typename Test>
  static bool AnyInput(const Operator& op, Test test) {
    return std::ranges::any_of(op.inputs, test);
  }

  void FindLayers() {
    const double macs = MultiplyAccumulates(graph_);
    for (const Operator& op : graph_.operators) {
      const Facts input = facts_[op.inputs[0]];
      Facts& facts = facts_[op.output()];
      facts.probabilities = op.As<Softmax>() || (op.traits().only_moves && input.probabilities);
      facts.ruined =
          op.traits().only_moves ? input.ruined || (!behind_[op.output()] && Ruins(op)) : Ruins(op);
      // Such a sum is an expected value, as a detector's box is, and needs every bit.
      const bool expectation =
          input.probabilities && MultiplyAccumulates(graph_.tensors, op) < kTinyShare * macs;
      facts.of_layer = IsFloatConvolution(graph_, op) && !expectation && !input.ruined &&
                       !facts.ruined && !graph_.tensors[op.inputs[0]].constant() &&
                       !on_cpu_.contains(op.output());
    }
  }

  // Tells whether an operator on the CPU can work in the NPU's layout, between two of its submits.
  static bool Bridges(const Operator& op) {
    return op.As<Resize>() || op.As<Binary>() || op.As<AveragePool>() || op.As<MaxPool>() ||
           op.As<Norm>() || op.As<Pad>() || op.As<Concatenate>();
  }

  void LookAhead() {
    for (const TensorId id : graph_.outputs) facts_[id].read_whole = facts_[id].read_on_cpu = true;
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      const Facts after = facts_[op->output()];
      const bool on_cpu = on_cpu_.contains(op->output());
      const bool feeds = op->As<Convolution>()
                             ? after.of_layer
                             : after.feeds_layer && !after.ruined && (!on_cpu || Bridges(*op));
      for (const TensorId id : op->inputs) {
        facts_[id].feeds_layer |= feeds;
        facts_[id].read_on_cpu |=
            !feeds || on_cpu || (op->traits().only_moves && after.read_on_cpu);
        facts_[id].read_whole |= sources_[op->output()] < 0;
      }
    }
  }

  bool MostChannelsAreLost(TensorId id) const {
    const Observed& seen = seen_[id];
    if (seen.count < kEnoughForChannels) return false;
    const double least =
        seen.range.width() / 255 * (ahead_[id] ? kLeastStepsInside : kLeastStepsAtTheEnd);
    int lost = 0, live = 0;
    for (const Interval& channel : seen.channels) {
      live += channel.width() > 0;
      lost += channel.width() > 0 && channel.width() < least;
    }
    return 2 * lost > live;
  }

  bool Ruins(const Operator& op) const {
    const auto drowned = [&](TensorId id) {
      const double width = seen_[id].all.width();
      return width > 0 && width * kMostDisparity < seen_[op.output()].all.width();
    };
    return !seen_[op.output()].finite || MostChannelsAreLost(op.output()) ||
           (op.As<Concatenate>() && std::ranges::any_of(op.inputs, drowned));
  }

  bool Wants(const Operator& op) const {
    const Facts& facts = facts_[op.output()];
    if (op.As<Convolution>()) return facts.of_layer;
    // The outputs of the first three are floats by definition.
    if (op.As<Cast>() || !Subgraphs(op).empty() || op.As<Detect>() || !facts.feeds_layer ||
        facts.ruined || AnyInput(op, [&](TensorId id) { return facts_[id].ruined; })) {
      return false;
    }
    // An image is cheaper to rearrange in eight bits.
    if (op.traits().only_moves)
      return op.As<Transpose>() && !behind_[op.output()] && !facts.read_on_cpu;
    if (on_cpu_.contains(op.output())) {
      return Bridges(op) && !facts.read_on_cpu && !AnyInput(op, [&](TensorId id) {
               return !ranges_[id] && !graph_.tensors[id].constant();
             });
    }
    // The steps of a formula such as SiLU become one table, and need no rounding between them.
    if (const TensorId source = sources_[op.output()]; source >= 0)
      return facts.read_whole && behind_[op.output()] && ranges_[source];
    return behind_[op.output()] &&
           AnyInput(op, [&](TensorId id) { return ranges_[id].has_value(); });
  }

  void ChooseOutputRange(const Operator& op) {
    const TensorId input = op.inputs[0];
    if (graph_.tensors[op.output()].type != DataType::kFloat32) return;
    if (op.traits().only_moves && ranges_[input]) {
      facts_[op.output()].origin = facts_[input].origin < 0 ? input : facts_[input].origin;
      ranges_[op.output()] = ranges_[input];
    } else if (Wants(op)) {
      ranges_[op.output()] = seen_[op.output()].range;
    }
  }

  // Only a layer is worth eight bits for its own sake.
  void DropIfUnused(const Operator& op) {
    const Facts& facts = facts_[op.output()];
    if (!facts.of_layer && !facts.used) ranges_[op.output()].reset();
    const bool in_table = facts.used && sources_[op.output()] >= 0;
    for (const TensorId id : op.inputs) facts_[id].used |= ranges_[op.output()] || in_table;
  }

  // Parts in the encoding of their whole are joined without a copy. That may cost each one bit.
  void Unify(const Operator& op) {
    const std::optional<Interval> whole = ranges_[op.output()];
    if (!op.As<Concatenate>() || !whole) return;
    for (const TensorId id : op.inputs) {
      const TensorId root = facts_[id].origin < 0 ? id : facts_[id].origin;
      std::optional<Interval>& part = ranges_[root];
      if (part && whole->Holds(*part) && 2 * seen_[root].range.width() >= whole->width())
        part = whole;
    }
  }

  const Graph& graph_;
  const std::vector<Observed>& seen_;
  const std::set<TensorId>& on_cpu_;
  std::vector<Facts> facts_;
  TensorRanges ranges_;
  std::vector<bool> behind_ = BehindLayers(graph_);
  std::vector<bool> ahead_ = AheadOfLayers(graph_);
  std::vector<TensorId> sources_ = ElementwiseSources(graph_, [](const Tensor&) { return true; });
};

}  // namespace

TensorRanges ChooseRanges(const Graph& graph, const std::vector<Observed>& seen,
                          const std::set<TensorId>& on_cpu) {
  return RangeChooser(graph, seen, on_cpu).Run();
}

}  // namespace rocket::calibration
