// SPDX-License-Identifier: MIT
#include "userspace/calibration/encodings.h"

#include <algorithm>
#include <cmath>

namespace rocket::calibration {
namespace {

// Fewer values than this say little of a channel's range.
constexpr size_t kEnoughValues = 64;
// Between the widest and the narrowest part of a concatenation.
constexpr double kMostDisparity = 64;
// A convolution averages its input's rounding errors; a network's user sees each one.
constexpr double kLeastStepsInside = 1;
constexpr double kLeastStepsAtTheEnd = 4;
// Of the network's multiply-accumulates.
constexpr double kTinyShare = 0.001;

class Chooser {
 public:
  Chooser(const Graph& graph, const std::vector<Observed>& seen)
      : graph_(graph), seen_(seen), facts_(graph.tensors.size()), ranges_(graph.tensors.size()) {}

  std::vector<std::optional<Interval>> Run() && {
    FindLayers();
    LookAhead();
    for (const Operator& op : graph_.operators) Choose(op);
    std::for_each(graph_.operators.rbegin(), graph_.operators.rend(),
                  [&](const Operator& op) { Unify(op); });
    for (size_t id = 0; id < ranges_.size(); ++id) {
      if (facts_[id].origin >= 0) ranges_[id] = ranges_[facts_[id].origin];
    }
    return std::move(ranges_);
  }

 private:
  struct Facts {
    bool of_layer = false;  // The output of a convolution that the NPU should run.
    bool feeds_layer = false;
    bool after_layer = false;
    bool probabilities = false;
    bool read_whole = false;  // By more than the next step of an elementwise formula.
    bool ruined = false;
    TensorId origin = -1;  // Whose stored values it only moves.
  };

  void FindLayers() {
    double macs = 0;
    for (const Operator& op : graph_.operators) macs += MultiplyAccumulates(graph_.tensors, op);
    for (const Operator& op : graph_.operators) {
      const bool probabilities = facts_[op.inputs[0]].probabilities;
      Facts& facts = facts_[op.output];
      facts.probabilities = op.As<Softmax>() || (OnlyMoves(op) && probabilities);
      // Such a sum is an expected value, as a detector's box is, and needs every bit.
      const bool expectation =
          probabilities && MultiplyAccumulates(graph_.tensors, op) < kTinyShare * macs;
      facts.of_layer = IsFloatConvolution(graph_, op) && !expectation;
    }
  }

  void LookAhead() {
    for (const TensorId id : graph_.outputs) facts_[id].read_whole = true;
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      const Facts after = facts_[op->output];
      for (const TensorId id : op->inputs) {
        facts_[id].feeds_layer |= after.of_layer || after.feeds_layer;
        facts_[id].read_whole |= sources_[op->output] < 0;
      }
    }
  }

  bool MostChannelsAreLost(TensorId id) const {
    const Observed& seen = seen_[id];
    if (seen.count < kEnoughValues) return false;
    const double least =
        seen.all.width() / 255 * (facts_[id].feeds_layer ? kLeastStepsInside : kLeastStepsAtTheEnd);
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
      return width > 0 && width * kMostDisparity < seen_[op.output].all.width();
    };
    return !seen_[op.output].finite || MostChannelsAreLost(op.output) ||
           (op.As<Concatenate>() && std::ranges::any_of(op.inputs, drowned));
  }

  void Choose(const Operator& op) {
    const TensorId input = op.inputs[0];
    Facts& facts = facts_[op.output];
    facts.after_layer = facts.of_layer || std::ranges::any_of(op.inputs, [&](TensorId id) {
                          return facts_[id].after_layer;
                        });
    if (graph_.tensors[op.output].type != DataType::kFloat32) return;
    // Their outputs are floats by definition.
    if (op.As<Cast>() || op.As<Detect>()) return;
    if (OnlyMoves(op) && ranges_[input]) {
      facts.origin = facts_[input].origin < 0 ? input : facts_[input].origin;
      ranges_[op.output] = ranges_[input];
      return;
    }
    facts.ruined = Ruins(op) || (OnlyMoves(op) && facts_[input].ruined);
    bool wanted = false;
    if (op.As<Convolution>()) {
      wanted = facts.of_layer && !facts_[input].ruined && !graph_.tensors[input].constant();
    } else if (facts.after_layer) {
      // The steps of a formula such as SiLU become one table, and need no rounding between them.
      wanted = facts.feeds_layer && (facts.read_whole || sources_[op.output] < 0);
    } else {
      // An image is cheaper to rearrange in eight bits.
      wanted = facts.feeds_layer && op.As<Transpose>();
    }
    if (wanted && !facts.ruined) ranges_[op.output] = seen_[op.output].all;
  }

  // Parts in the encoding of their whole are joined without a copy. That may cost each one bit.
  void Unify(const Operator& op) {
    const std::optional<Interval> whole = ranges_[op.output];
    if (!op.As<Concatenate>() || !whole) return;
    for (const TensorId id : op.inputs) {
      const TensorId root = facts_[id].origin < 0 ? id : facts_[id].origin;
      std::optional<Interval>& part = ranges_[root];
      if (part && whole->Holds(*part) && 2 * seen_[root].all.width() >= whole->width())
        part = whole;
    }
  }

  const Graph& graph_;
  const std::vector<Observed>& seen_;
  std::vector<Facts> facts_;
  std::vector<std::optional<Interval>> ranges_;
  std::vector<TensorId> sources_ = ElementwiseSources(graph_, [](const Tensor&) { return true; });
};

}  // namespace

bool OnlyMoves(const Operator& op) {
  if (const auto* resize = op.As<Resize>()) return !resize->linear;
  if (const auto* pad = op.As<Pad>()) return pad->value == 0;
  if (const auto* pool = op.As<MaxPool>()) return pool->activation == Activation::kNone;
  return op.As<Reshape>() || op.As<Transpose>() || op.As<Slice>() || op.As<Gather>();
}

bool IsFloatConvolution(const Graph& graph, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  return conv != nullptr && graph.tensors[conv->weights].type == DataType::kFloat32 &&
         graph.tensors[op.output].type == DataType::kFloat32;
}

Quantization Covering(const Interval& interval) {
  const float scale = interval.width() > 1e-20 ? interval.width() / 255 : 1.0 / 255;
  return {{scale}, {std::clamp<int>(std::lround(-interval.least / scale) - 128, -128, 127)}};
}

std::vector<std::optional<Interval>> ChooseRanges(const Graph& graph,
                                                  const std::vector<Observed>& seen) {
  return Chooser(graph, seen).Run();
}

}  // namespace rocket::calibration
