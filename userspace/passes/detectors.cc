// SPDX-License-Identifier: MIT
#include "userspace/passes/detectors.h"

#include <algorithm>

#include "userspace/ir/cube.h"

namespace rocket {
namespace {

class AnchorMatcher {
 public:
  explicit AnchorMatcher(Graph& graph) : graph_(graph), writers_(graph.tensors.size()) {}

  void Run() {
    for (Operator& op : graph_.operators) {
      if (At(op.output()).type == DataType::kFloat32) {
        if (std::optional<Operator> fused = op.As<Unary>() ? AsScores(op) : AsMeans(op))
          op = std::move(*fused);
      }
      writers_[op.output()] = &op;
    }
  }

 private:
  // A tensor [1, channels, anchors] whose channels are those of the levels from `first` on.
  struct Planes {
    std::vector<TensorId> levels;
    int first = 0;
  };

  const Tensor& At(TensorId id) const { return graph_.tensors[id]; }

  // Returns the operator that moves values into `id`, if it is a Kind and rounds none of them.
  template <typename Kind>
  const Operator* Mover(TensorId id) const {
    const Operator* const op = writers_[id];
    if (op == nullptr || !op->As<Kind>()) return nullptr;
    const auto kept = [&](TensorId input) {
      return (At(input).quantised() || At(input).type == DataType::kFloat32) &&
             (At(id).type == DataType::kFloat32 || SameEncoding(At(input), At(id)));
    };
    return std::ranges::all_of(op->inputs, kept) ? op : nullptr;
  }

  std::optional<Planes> PlanesOf(TensorId id) const {
    Planes planes;
    if (At(id).rank() != 3 || At(id).shape[0] != 1 || At(id).empty()) return std::nullopt;
    if (const Operator* const op = Mover<Slice>(id)) {
      const Slice& slice = op->kind.Get<Slice>();
      const Shape& whole = At(op->inputs[0]).shape;
      if (slice.size != At(id).shape || slice.step != Shape{1, 1, 1} || whole[0] != 1 ||
          slice.size[2] != whole[2])
        return std::nullopt;
      planes.first = slice.begin[1];
      id = op->inputs[0];
    }
    const Operator* const join = Mover<Concatenate>(id);
    if (join == nullptr || join->As<Concatenate>()->axis != 2) return std::nullopt;
    for (const TensorId part : join->inputs) {
      const Operator* const flatten = Mover<Reshape>(part);
      const Operator* const turn =
          flatten != nullptr ? Mover<Transpose>(flatten->inputs[0]) : nullptr;
      if (turn == nullptr || turn->As<Transpose>()->order != std::vector{0, 3, 1, 2})
        return std::nullopt;
      const Tensor& level = At(turn->inputs[0]);
      if (level.batch() != 1 || level.channels() != At(id).shape[1] || level.constant())
        return std::nullopt;
      planes.levels.push_back(turn->inputs[0]);
    }
    return planes;
  }

  std::optional<Operator> AsScores(const Operator& op) const {
    if (op.As<Unary>()->function != Unary::Function::kSigmoid) return std::nullopt;
    const std::optional<Planes> planes = PlanesOf(op.inputs[0]);
    if (!planes) return std::nullopt;
    return Operator{ReadAnchors{planes->first, At(op.inputs[0]).shape[1]}, planes->levels,
                    op.outputs};
  }

  // The mean is a 1x1 convolution of the bins' shares, whose weights are the bins' values.
  std::optional<Operator> AsMeans(const Operator& op) const {
    const auto* const conv = op.As<Convolution>();
    if (conv == nullptr || conv->bias || conv->activation != Activation::kNone || conv->depthwise)
      return std::nullopt;
    const Tensor &shares = At(op.inputs[0]), &weights = At(conv->weights);
    if (shares.type != DataType::kFloat32 || weights.type != DataType::kFloat32 ||
        shares.rank() != 4 || shares.batch() != 1 ||
        weights.shape != Shape{1, 1, 1, shares.channels()} ||
        shares.channels() > ReadAnchors::kMostBins || At(op.output()).pixels() != shares.pixels() ||
        conv->window.y.pad + conv->window.x.pad > 0 ||
        conv->window.y.stride * conv->window.x.stride > 1) {
      return std::nullopt;
    }
    const Operator* const turn = Mover<Transpose>(op.inputs[0]);
    const Operator* const softmax = turn != nullptr ? writers_[turn->inputs[0]] : nullptr;
    if (softmax == nullptr || turn->As<Transpose>()->order != std::vector{0, 1, 3, 2} ||
        !softmax->As<Softmax>() || softmax->As<Softmax>()->axis != 2 ||
        softmax->As<Softmax>()->beta != 1 || softmax->inputs.size() > 1 ||
        At(softmax->output()).type != DataType::kFloat32) {
      return std::nullopt;
    }
    const Operator* const split = Mover<Reshape>(softmax->inputs[0]);
    const std::optional<Planes> planes =
        split != nullptr ? PlanesOf(split->inputs[0]) : std::nullopt;
    if (!planes || At(split->inputs[0]).shape[2] != shares.width()) return std::nullopt;
    std::vector<float> bins(weights.elements());
    for (size_t i = 0; i < bins.size(); ++i) bins[i] = RealAt(weights, weights.data, i);
    return Operator{ReadAnchors{planes->first, shares.height(), std::move(bins)}, planes->levels,
                    op.outputs};
  }

  Graph& graph_;
  std::vector<const Operator*> writers_;
};

}  // namespace

void FuseAnchors(Graph& graph) {
  AnchorMatcher(graph).Run();
  Prune(graph);
}

void SeparateRequantising(Graph& graph) {
  const std::vector<int> readers = CountReaders(graph);
  const std::vector<TensorId> sources =
      ElementwiseSources(graph, [](const Tensor& tensor) { return tensor.quantised(); });
  std::vector<bool> convolved(graph.tensors.size()), repeated(graph.tensors.size());
  for (Operator& op : std::exchange(graph.operators, {})) {
    const Tensor joined = graph.tensors[op.output()].Like();
    const auto* const join = op.As<Concatenate>();
    for (TensorId& id : op.inputs) {
      if (join == nullptr || join->axis != joined.rank() - 1 || !joined.quantised()) break;
      const Tensor part = graph.tensors[id].Like();
      if (readers[id] > 1 || !part.quantised() || SameInCube(part, joined)) continue;
      if (repeated[id] && part.type == joined.type)
        graph.tensors[id].quantization = joined.quantization;
      if (!convolved[sources[id] < 0 ? id : sources[id]]) continue;
      id = graph.Apply(Convert{}, id,
                       {part.name + "/joined", joined.type, part.shape, joined.quantization});
    }
    convolved[op.output()] = op.As<Convolution>() != nullptr;
    repeated[op.output()] = op.As<Resize>() && !op.As<Resize>()->linear &&
                            SameEncoding(graph.tensors[op.inputs[0]], joined);
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace rocket
