// SPDX-License-Identifier: MIT
#include "userspace/npu/half_regions.h"

#include <algorithm>
#include <numeric>

#include "userspace/base/reversed.h"
#include "userspace/npu/benefit.h"
#include "userspace/npu/lookup_table.h"
#include "userspace/passes/curves.h"

namespace rocket::npu {
namespace {

// Such a Pad becomes part of the transposed convolution that reads it.
bool Spreads(const Operator& op) {
  const auto* pad = op.As<Pad>();
  return pad != nullptr && std::ranges::any_of(pad->step, [](int step) { return step > 1; });
}

// Tells whether the network is a transformer for pictures or sound, which starts with a
// convolution. It is in fp16 then anyway, and so may its products be. Where the convolutions do
// most of the work, that would gain little, and leave them less room for error.
bool RoundsProducts(const Graph& graph, const CompileOptions& options) {
  const auto attends = [&](const Operator& op) {
    return op.As<Attention>() && graph.tensors[op.output()].type == DataType::kFloat32;
  };
  double convolved = 0, all = 0;
  for (const Operator& op : graph.operators) {
    const double macs = MultiplyAccumulates(graph.tensors, op);
    convolved += HalfBenefitOf(graph, op) == Benefit::kLayer ? macs : 0;
    all += macs;
  }
  return options.half_products && options.target.Allows(Form::kFp16Convolution) &&
         std::ranges::any_of(graph.operators, attends) && convolved > 0 && 2 * convolved < all;
}

// Marks what must keep the accuracy of float32, by its output.
std::vector<bool> WideTensors(const Graph& graph, const CompileOptions& options) {
  std::vector<bool> wide(graph.tensors.size()), rounded(wide);
  for (const Operator& op : Reversed(graph.operators)) {
    const bool exact = RoundsToWhole(op) ||
                       std::ranges::any_of(op.outputs, [&](TensorId id) { return rounded[id]; });
    wide[op.output()] = exact || options.wide.contains(graph.tensors[op.output()].name);
    for (const TensorId id : op.inputs) rounded[id] = rounded[id] || exact;
  }
  return wide;
}

class HalfChooser {
 public:
  HalfChooser(Graph& graph, const CompileOptions& options) : graph_(graph), options_(options) {}

  std::vector<bool> Run() && {
    const auto is_layer = [&](const Operator& op) { return BenefitHere(op) == Benefit::kLayer; };
    if (!options_.half_products || std::ranges::none_of(graph_.operators, is_layer)) return half_;
    wide_ = WideTensors(graph_, options_);
    for (const Operator& op : graph_.operators) {
      for (const TensorId id : op.inputs) unread_[id] = false;
    }
    const bool transformer = RoundsProducts(graph_, options_);
    const std::vector<Operator> original = graph_.operators;
    Tabulate();
    SkipNormsWithoutLayers();
    FollowLayers(transformer);
    TrimEnds(original);
    DropSmallRegions();
    AddWidenings();
    // A formula that stays on the CPU keeps its own operators.
    for (size_t i = 0; i < original.size(); ++i) {
      if (!half_[original[i].output()]) graph_.operators[i] = original[i];
    }
    KeepNeeded(graph_, unread_);
    return std::move(half_);
  }

 private:
  Benefit BenefitHere(const Operator& op) const {
    const auto* conv = op.As<Convolution>();
    const Form form = conv && conv->depthwise ? Form::kFp16Depthwise : Form::kFp16Convolution;
    return conv == nullptr || options_.target.Allows(form) ? HalfBenefitOf(graph_, op)
                                                           : Benefit::kNone;
  }

  bool IsVariable(TensorId id) const { return !graph_.tensors[id].constant(); }
  bool ReadsHalf(const Operator& op) const {
    return std::ranges::any_of(op.inputs, [&](TensorId id) { return half_[id]; });
  }

  // Each tensor that is still needed takes the longest formula that ends in it.
  void Tabulate() {
    const Target& target = options_.target;
    if (!target.Allows(Form::kTable) || !target.Allows(Form::kFp16Table)) return;
    CurveFitter fitter(graph_, wide_, 2 * kLastEntry + 1);
    std::vector<std::optional<Operator>> tables(graph_.operators.size());
    std::vector<bool> needed = unread_;
    for (const TensorId id : graph_.outputs) needed[id] = true;
    for (size_t i = tables.size(); i-- > 0;) {
      const Operator& op = graph_.operators[i];
      if (std::ranges::none_of(op.outputs, [&](TensorId id) { return needed[id]; })) {
        inside_table_[op.output()] = true;
        continue;
      }
      tables[i] = fitter.TableFor(op.output());
      for (const TensorId id : tables[i].value_or(op).inputs) needed[id] = true;
    }
    for (size_t i = 0; i < tables.size(); ++i) {
      if (tables[i]) graph_.operators[i] = std::move(*tables[i]);
    }
  }

  bool Narrows(const Operator& op) const {
    return op.As<Convert>() && !op.As<Convert>()->guarded &&
           graph_.tensors[op.inputs[0]].type == DataType::kFloat32 &&
           graph_.tensors[op.output()].quantised();
  }

  // A norm takes many tasks. That pays between convolutions, but not in a transformer, whose
  // attention goes to the host anyway.
  void SkipNormsWithoutLayers() {
    std::vector<bool> feeds(graph_.tensors.size());
    for (const Operator& op : Reversed(graph_.operators)) {
      const Benefit benefit = BenefitHere(op);
      const bool leads =
          benefit == Benefit::kLayer || (benefit != Benefit::kNone && feeds[op.output()]);
      if (op.As<Norm>() && !leads) skipped_[op.output()] = true;
      for (const TensorId id : op.inputs) feeds[id] = feeds[id] || leads;
    }
  }

  // What comes before the first layer stays on the CPU, where the input is anyway.
  void FollowLayers(bool transformer) {
    for (const Operator& op : graph_.operators) {
      if (wide_[op.output()] || inside_table_[op.output()] || skipped_[op.output()]) continue;
      const Benefit benefit = BenefitHere(op);
      half_[op.output()] =
          benefit == Benefit::kLayer ||
          (transformer && benefit != Benefit::kNone && IsLayerOfTokens(graph_, op)) ||
          ((benefit != Benefit::kNone || Narrows(op) || Spreads(op)) && ReadsHalf(op));
    }
  }

  // After the last layer, only what is cheap there and moves no more data stays on the NPU.
  // A last sigmoid is left to the CPU, since a table cannot tell small probabilities apart.
  void TrimEnds(const std::vector<Operator>& original) {
    std::vector<bool> feeds(graph_.tensors.size());
    const auto stays = [&](const Operator& op) {
      return feeds[op.output()] || op.As<Convolution>() || op.As<AveragePool>() ||
             op.As<MaxPool>() || op.As<Reduce>() || Narrows(op);
    };
    for (const Operator& op : Reversed(graph_.operators)) {
      if (!half_[op.output()] || !stays(op)) continue;
      for (const TensorId id : op.inputs) feeds[id] = true;
    }
    for (const Operator& op : graph_.operators) {
      if (!half_[op.output()] || stays(op)) continue;
      const auto* unary = original[&op - graph_.operators.data()].As<Unary>();
      half_[op.output()] = (unary == nullptr || unary->function != Unary::Function::kSigmoid) &&
                           (op.traits().elementwise || op.As<Concatenate>()) &&
                           std::ranges::all_of(op.inputs, [&](TensorId id) {
                             const Tensor& input = graph_.tensors[id];
                             return IsVariable(id) ? half_[id] : input.pixels() == 1;
                           });
    }
  }

  // Layers that read one tensor, or one another's, make one region.
  void DropSmallRegions() {
    std::vector<TensorId> parents(graph_.tensors.size());
    std::iota(parents.begin(), parents.end(), 0);
    const auto root = [&](TensorId id) {
      while (parents[id] != id) id = parents[id] = parents[parents[id]];
      return id;
    };
    for (const Operator& op : graph_.operators) {
      for (const TensorId id : op.inputs) {
        if (half_[op.output()] && IsVariable(id)) parents[root(id)] = root(op.output());
      }
    }
    std::vector<int64_t> work(graph_.tensors.size());
    for (const Operator& op : graph_.operators) {
      if (half_[op.output()]) work[root(op.output())] += MultiplyAccumulates(graph_.tensors, op);
    }
    for (const Operator& op : graph_.operators) {
      if (work[root(op.output())] < options_.least_float_work) half_[op.output()] = false;
    }
  }

  // In a network that is partly quantised, the NPU converts what only fp16 layers read.
  void AddWidenings() {
    std::vector<bool> host_reads(graph_.tensors.size());
    for (const TensorId id : graph_.outputs) host_reads[id] = true;
    for (const Operator& op : Reversed(graph_.operators)) {
      const TensorId output = op.output();
      if (op.As<Convert>() && graph_.tensors[op.inputs[0]].quantised() && !host_reads[output] &&
          graph_.tensors[output].type == DataType::kFloat32 && !unread_[output] && !wide_[output]) {
        half_[output] = true;
      }
      for (const TensorId id : op.inputs)
        host_reads[id] = host_reads[id] || (!half_[output] && !inside_table_[output]);
    }
  }

  Graph& graph_;
  const CompileOptions& options_;
  // Each of these has an entry for each tensor.
  std::vector<bool> half_ = std::vector<bool>(graph_.tensors.size());
  std::vector<bool> wide_ = half_;
  std::vector<bool> inside_table_ = half_;
  std::vector<bool> skipped_ = half_;
  // An operator that never had a reader still runs, so that its output can be looked at.
  std::vector<bool> unread_ = std::vector<bool>(graph_.tensors.size(), true);
};

}  // namespace

// A task takes the tokens of one image, and fetches all the weights for them.
bool IsLayerOfTokens(const Graph& graph, const Operator& op) {
  constexpr int kLeastTokens = 16;
  return op.As<Convolution>() && graph.tensors[op.output()].pixels() >= kLeastTokens;
}

bool RoundsToWhole(const Operator& op) {
  using enum Unary::Function;
  const auto* unary = op.As<Unary>();
  return unary != nullptr &&
         (unary->function == kFloor || unary->function == kCeil || unary->function == kRound);
}

std::vector<bool> ChooseHalves(Graph& graph, const CompileOptions& options) {
  return HalfChooser(graph, options).Run();
}

std::vector<bool> ChooseRoundedProducts(const Graph& graph, const CompileOptions& options,
                                        const std::vector<bool>& half) {
  std::vector<bool> rounded(graph.tensors.size());
  if (!RoundsProducts(graph, options)) return rounded;
  const std::vector<bool> wide = WideTensors(graph, options);
  const auto floats = [&](TensorId id) { return graph.tensors[id].type == DataType::kFloat32; };
  for (const Operator& op : graph.operators) {
    rounded[op.output()] =
        (op.As<Attention>() || op.As<MatMul>() || IsFullyConnected(graph.tensors, op)) &&
        !half[op.output()] && !wide[op.output()] && floats(op.output()) &&
        std::ranges::all_of(op.inputs, floats) &&
        MultiplyAccumulates(graph.tensors, op) >= options.least_float_work;
  }
  return rounded;
}

}  // namespace rocket::npu
