// SPDX-License-Identifier: MIT
#include "userspace/runtime/float_reference.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/half.h"
#include "userspace/base/reversed.h"
#include "userspace/cpu/operators.h"
#include "userspace/npu/half_regions.h"
#include "userspace/npu/half_weights.h"

namespace rocket {
namespace {

// The search for harmful operators runs the graph at most this many times, and less often if that
// would take more multiply-accumulates than this.
constexpr int64_t kMaxImitations = 24;
constexpr int64_t kMaxImitatedWork = int64_t{1} << 36;
// Probabilities are judged as if their RMS value were at least this, since those of an empty
// picture are all but 0.
constexpr double kLeastProbability = 0.01;
// A softmax that is sure of itself hides the errors of its logits, which another input would bring
// out. So they are judged too, as if their RMS value were this. An error then moves a probability
// by about as much as it counts for.
constexpr double kLogitScale = 2;

const Unary kToHalf{Unary::Function::kRoundToHalf};

bool IsDiscontinuous(const Graph& graph, const Operator& op) {
  const OpTraits traits = op.traits();
  const auto* unary = op.As<Unary>();
  if (unary != nullptr && unary->function == kToHalf.function) return false;
  return traits.ranks || traits.jumps || std::ranges::any_of(op.outputs, [&](TensorId id) {
           return !IsFloat(graph.tensors[id].type);
         });
}

// Returns the operator that computes the values of `id`, which others may then have moved.
const Operator* Computing(const Graph& graph, TensorId id) {
  for (const Operator& op : Reversed(graph.operators)) {
    if (op.output() != id) continue;
    if (!op.traits().only_moves) return &op;
    id = op.inputs[0];
  }
  return nullptr;
}

float LargestMagnitude(const Tensor& tensor, ByteView data) {
  float peak = 0;
  for (size_t at = 0; tensor.type == DataType::kFloat32 && at < data.size(); at += 4) {
    const float value = std::abs(Load<float>(data, at));
    peak = std::isnan(value) ? INFINITY : std::max(peak, value);
  }
  return peak;
}

double RelativeError(const Tensor& tensor, ByteView actual, ByteView expected,
                     FloatReference::Scale scale) {
  double errors = 0, squares = 0;
  for (size_t i = 0, count = tensor.elements(); i < count; ++i) {
    const double got = RealAt(tensor, actual, i), want = RealAt(tensor, expected, i);
    if (std::isfinite(want)) squares += want * want;
    if (got != want && !(std::isnan(got) && std::isnan(want))) errors += std::pow(got - want, 2);
  }
  if (errors == 0) return 0;
  const double count = tensor.elements();
  const double error =
      std::sqrt(errors / count) / std::clamp(std::sqrt(squares / count), scale.least, scale.most);
  return std::isnan(error) ? HUGE_VAL : error;
}

}  // namespace

Graph SourceGraph(const Program& program) {
  return {program.tensors, program.source, program.inputs, program.outputs};
}

FloatReference::FloatReference(const Program& program)
    : program_(program), graph_(SourceGraph(program)) {
  // Eight-bit layers may each be a step off on the NPU, which drowns whatever fp16 does after them.
  std::vector<bool> inexact(graph_.tensors.size()), drowned(inexact);
  const auto any = [](const std::vector<TensorId>& ids, const std::vector<bool>& marks) {
    return std::ranges::any_of(ids, [&](TensorId id) { return marks[id]; });
  };
  const auto compare = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      if (inexact[id] && !drowned[id] && IsFloat(graph_.tensors[id].type)) scales_.try_emplace(id);
    }
  };
  graph_.operators.clear();
  for (size_t i = 0; i < program.source.size(); ++i) {
    const Operator& op = program.source[i];
    const Placement& placement = program.placements[i];
    const bool on_host = !placement.on_npu() && !placement.in_cubes && !placement.folded;
    if (on_host &&
        (op.traits().random || (any(op.inputs, inexact) && IsDiscontinuous(graph_, op)))) {
      compare(op.inputs);
      graph_.inputs.insert(graph_.inputs.end(), op.outputs.begin(), op.outputs.end());
      continue;
    }
    graph_.operators.push_back(op);
    for (const TensorId id : op.outputs) {
      inexact[id] = placement.half || any(op.inputs, inexact);
      drowned[id] = any(op.inputs, drowned) || (!on_host && IsEightBit(graph_.tensors[id].type));
    }
  }
  compare(graph_.outputs);
  for (const TensorId id : graph_.outputs) {
    const Operator* const op = scales_.contains(id) ? Computing(graph_, id) : nullptr;
    const Unary* const unary = op != nullptr ? op->As<Unary>() : nullptr;
    const bool softmax = op != nullptr && op->As<Softmax>();
    if (softmax || (unary != nullptr && unary->function == Unary::Function::kSigmoid))
      scales_[id].least = kLeastProbability;
    if (softmax && graph_.tensors[op->inputs[0]].type == DataType::kFloat32)
      scales_[op->inputs[0]] = {kLogitScale, kLogitScale};
  }
  graph_.outputs = Transformed(scales_, [](const auto& entry) { return entry.first; });
}

FloatReference::Values FloatReference::Wanted() const {
  Values wanted;
  for (const TensorId id : graph_.outputs) wanted.try_emplace(id);
  for (const TensorId id : std::span(graph_.inputs).subspan(program_.inputs.size()))
    wanted.try_emplace(id);
  return wanted;
}

FloatReference::Values FloatReference::Run(
    const Graph& graph, const std::function<void(TensorId, ByteView)>& visit) const {
  std::vector<Bytes> results = RunGraph(graph, inputs_, cpu::Evaluate, visit);
  Values values;
  for (size_t i = 0; i < results.size(); ++i) values[graph.outputs[i]] = std::move(results[i]);
  return values;
}

double FloatReference::WorstError(const Values& values) const {
  double worst = 0;
  for (const auto& [id, expected] : expected_) {
    worst =
        std::max(worst, RelativeError(graph_.tensors[id], values.at(id), expected, scales_.at(id)));
  }
  return worst;
}

double FloatReference::Compare(std::span<const ByteView> inputs, Values actual) {
  actual_ = std::move(actual);
  inputs_.assign(inputs.begin(), inputs.end());
  for (const TensorId id : std::span(graph_.inputs).subspan(inputs.size()))
    inputs_.emplace_back(actual_.at(id));
  peaks_.assign(graph_.tensors.size(), 0);
  expected_ = Run(graph_, [&](TensorId id, ByteView data) {
    peaks_[id] = LargestMagnitude(graph_.tensors[id], data);
  });
  return WorstError(actual_);
}

std::set<std::string> FloatReference::WithoutHeadroom() const {
  // Constants never grow, and a result that is folded into a later operator is never stored.
  std::vector<bool> stored(graph_.tensors.size(), true);
  const auto too_large = [&](TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.constant()) return LargestMagnitude(tensor, tensor.data) > kLargestHalf;
    return stored[id] && peaks_[id] > kLargestHalf / kHalfHeadroom;
  };
  std::set<std::string> names;
  for (size_t i = 0; i < program_.source.size(); ++i) {
    const Operator& op = program_.source[i];
    const Placement& placement = program_.placements[i];
    stored[op.output()] = !placement.folded || !placement.half;
    // Only a convolution's weights and a Binary's operands are held in fp16.
    const auto* conv = op.As<Convolution>();
    if (placement.half && (too_large(op.output()) || std::ranges::any_of(op.inputs, too_large) ||
                           (conv != nullptr && too_large(conv->weights)))) {
      names.insert(graph_.tensors[op.output()].name);
    }
  }
  return names;
}

// Each of `chosen` takes the place of the operator with its output, and rounds all that it touches.
double FloatReference::ErrorInHalves(std::span<const Operator> chosen) const {
  Graph graph = graph_;
  graph.operators.clear();
  const auto rounded = [&](TensorId id) {
    const Tensor tensor = graph.tensors[id];
    if (tensor.type != DataType::kFloat32) return id;
    const TensorId result = graph.Apply(kToHalf, id, tensor.Like());
    if (!tensor.constant()) return result;
    const ByteView data = tensor.data;
    graph.tensors[result].data =
        std::move(cpu::Evaluate(graph.tensors, graph.operators.back(), {&data, 1})[0]);
    graph.operators.pop_back();
    return result;
  };
  for (const Operator& original : graph_.operators) {
    const auto found = std::ranges::find(chosen, original.output(), &Operator::output);
    if (found == chosen.end() || !IsFloat(graph.tensors[original.output()].type)) {
      graph.operators.push_back(original);
      continue;
    }
    Operator op = *found;
    for (TensorId& id : op.inputs) id = rounded(id);
    if (auto* conv = op.kind.As<Convolution>()) {
      Tensor& weights = graph.tensors[conv->weights];
      if (conv->depthwise) weights.data = npu::RoundedDepthwiseWeights(weights);
      conv->weights = rounded(conv->weights);
    }
    const TensorId exact = graph.Combine(op.kind, op.inputs, graph.tensors[op.output()].Like());
    graph.operators.push_back({kToHalf, {exact}, op.outputs});
  }
  KeepNeeded(graph, std::vector<bool>(graph.tensors.size()));
  return WorstError(Run(graph));
}

std::set<std::string> FloatReference::MostHarmful(const CompileOptions& options, double error,
                                                  double target) const {
  Graph tabulated = SourceGraph(program_);
  const std::vector<bool> half = npu::ChooseHalves(tabulated, options);
  const std::vector<bool> rounded = npu::ChooseRoundedProducts(tabulated, options, half);
  std::vector<Operator> halves = tabulated.operators;
  std::erase_if(halves,
                [&](const Operator& op) { return !half[op.output()] && !rounded[op.output()]; });

  // A plain convolution that is widened stays on the NPU, so those are judged apart from the rest.
  const auto others = std::stable_partition(halves.begin(), halves.end(), [](const Operator& op) {
    const auto* conv = op.As<Convolution>();
    return conv != nullptr && !conv->depthwise && conv->groups == 1;
  });

  // Errors from different operators are independent, so their squares add up.
  struct Stretch {
    std::span<const Operator> operators;
    double harm;
  };
  const auto measured = [&](std::span<const Operator> part) {
    return Stretch{part, part.empty() ? 0 : std::min(std::pow(ErrorInHalves(part), 2), 1e6)};
  };
  std::vector<Stretch> stretches{measured({halves.begin(), others}),
                                 measured({others, halves.end()})};
  const int64_t imitations =
      std::min(kMaxImitations, kMaxImitatedWork / (MultiplyAccumulates(graph_) + 1));
  for (int64_t runs = 2; runs < imitations; runs += 2) {
    const auto worst = std::ranges::max_element(stretches, {}, [](const Stretch& stretch) {
      return stretch.operators.size() > 1 ? stretch.harm : -1;
    });
    const std::span<const Operator> all = worst->operators;
    if (all.size() <= 1) break;
    *worst = measured(all.first(all.size() / 2));
    stretches.push_back(measured(all.subspan(all.size() / 2)));
  }
  // Each operator that is widened breaks the chain, so the most harm for each goes first.
  std::ranges::sort(stretches, std::greater(), [](const Stretch& stretch) {
    return stretch.harm / std::max<size_t>(stretch.operators.size(), 1);
  });
  double left = 0;
  for (const Stretch& stretch : stretches) left += stretch.harm;
  // The imitation may find less harm than the NPU has done.
  const double allowed =
      target * target * std::clamp(left / std::min(error * error, 1e6), 0.25, 1.0);

  std::vector<bool> widened(half.size());
  for (const Stretch& stretch : stretches) {
    for (const Operator& op : stretch.operators) widened[op.output()] = true;
    left -= stretch.harm;
    if (!(left > allowed)) break;
  }
  // The operators that a table has replaced go with it.
  std::vector<bool> remains(half.size());
  for (const Operator& op : tabulated.operators) remains[op.output()] = true;
  std::set<std::string> names;
  for (const Operator& op : Reversed(program_.source)) {
    if (!widened[op.output()]) continue;
    names.insert(graph_.tensors[op.output()].name);
    for (const TensorId id : op.inputs) widened[id] = widened[id] || !remains[id];
  }
  return names;
}

}  // namespace rocket
