// SPDX-License-Identifier: MIT
#include "userspace/npu/lowering.h"

#include <algorithm>
#include <utility>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/half_builder.h"
#include "userspace/npu/norm.h"
#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

// Returns the operator's activation, and leaves it with none.
Activation TakeActivation(Operator& op) {
  Activation* const activation = ActivationOf(op);
  return activation != nullptr ? std::exchange(*activation, Activation::kNone) : Activation::kNone;
}

Lookup ClampTable(Range range, DataType type) {
  Lookup lookup{Bytes(256)};
  for (int value = RangeOf(type).min; value <= RangeOf(type).max; ++value)
    lookup.table[static_cast<uint8_t>(value)] = std::clamp(value, range.min, range.max);
  return lookup;
}

class Lowering {
 public:
  // The result goes to `output`, which is the operator's own or a temporary like it.
  Lowering(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
           Partition& partition, TensorId output)
      : graph_(graph),
        op_(op),
        options_(options),
        exact_(exact),
        partition_(partition),
        output_(output) {}

  std::string Run() {
    const OpList<Convolution, AveragePool, Reduce, MaxPool, Lookup, Binary, Norm, Resize, Reshape,
                 Slice, Concatenate>
        known;
    return VisitAmong(known, *this, op_.kind,
                      []() -> std::string { throw Declined("it has no NPU form"); });
  }

  std::string operator()(const Convolution& /*conv*/) {
    return nodes_.Convolve(graph_, op_, input_, output_, {});
  }

  std::string operator()(const AveragePool& pool) { return Average(pool, output_); }

  std::string operator()(const Reduce& /*mean*/) {
    Tensor means = out();
    means.shape = {in().batch(), 1, 1, in().channels()};
    const TensorId pooled = partition_.Temporary(means);
    std::string route = Average({{{in().height()}, {in().width()}}}, pooled);
    partition_.AddView(pooled, 0, output_);
    return route;
  }

  std::string operator()(const MaxPool& pool) { return nodes_.Pool(pool, input_, output_); }

  std::string operator()(const Resize& resize) {
    if (!resize.linear) return nodes_.Repeat(input_, output_);
    return ThroughHalves(
        output_, [&](TensorId from, TensorId to) { return halves_.Interpolate(resize, from, to); });
  }

  std::string operator()(const Lookup& lookup) {
    if (ChangesNothing(lookup, in(), out())) return (*this)(Reshape{});
    const bool converts = lookup.table == TableOf(Convert{}, in(), out());
    // Integers allow no step of slack, and neither does ONNX's QuantizeLinear.
    exact_ |= out().integral() || (converts && out().quantization.ties_to_even);
    if (!exact_ && converts) {
      nodes_.Rescale(input_, output_, RoundUp(out().pixels(), 4));
      return target_.Allows(Form::kDpuCopy) ? "on the DPU" : "as a depthwise convolution";
    }
    try {
      DeclineUnless(!exact_, "it needs its table");
      partition_.Add(PlanLeakyRelu(lookup, in(), out(), partition_.cubes[input_].stride, target_),
                     {input_}, output_);
      for (const TensorId id : {input_, output_}) partition_.Share(id);
      return "on the DPU, with two slopes";
    } catch (const Declined&) {
      // A table takes any function.
    }
    partition_.Add(PlanLookup(lookup, in(), out(), target_), {input_}, output_);
    return "through a lookup table";
  }

  std::string operator()(const Binary& binary) {
    if (const std::optional<Affine> affine = AffineOf(graph_.tensors, op_)) {
      const TensorId variable = op_.inputs[graph_.tensors[input_].constant()];
      nodes_.Convolve(AffineLayer(At(variable), out(), *affine, binary.activation), variable,
                      output_);
      return "as a depthwise convolution";
    }
    if (std::vector<float> slopes = SlopesOf(graph_, op_); !slopes.empty()) {
      DeclineUnless(KeepsValues(out(), out(), binary.activation), "it would need clamps");
      return ThroughHalves(output_, [&](TensorId from, TensorId to) {
        return halves_.Apply({std::move(slopes)}, from, to);
      });
    }
    std::vector<TensorId> operands = op_.inputs;
    if (OperandOf(in(), out()) != Operand::kWhole) std::swap(operands[0], operands[1]);
    if (OperandOf(At(operands[1]), out()) != Operand::kWhole) {
      operands[1] = nodes_.WithStride(operands[1], 1);
      partition_.Add(PlanChannelArithmetic(binary, At(operands[0]), At(operands[1]), out(),
                                           out().pixels(), target_),
                     operands, output_);
      return "on the DPU";
    }
    const int64_t stride = nodes_.SharedStride(operands);
    const auto [a, a_group] = partition_.Locate(operands[0]);
    const auto [b, b_group] = partition_.Locate(operands[1]);
    if (a == b && std::abs(a_group - b_group) < Groups(out()))
      operands[1] = nodes_.Copy(operands[1], stride);
    for (TensorId& id : operands) id = nodes_.WithStride(id, stride);
    const Tensor &first = At(operands[0]), &second = At(operands[1]);
    NpuOperatorPtr plan;
    try {
      if (IsSum(binary) && !exact_) plan = PlanSum(binary, first, second, out(), stride, options_);
    } catch (const Declined&) {
      if (!target_.Allows(Form::kDpuAdd)) throw;
    }
    if (!IsSum(binary)) DeclineUnlessAllowed(target_, Form::kDpuMultiply);
    const bool on_dpu = plan == nullptr;
    partition_.Add(
        on_dpu ? PlanArithmetic(binary, first, second, out(), stride, target_) : std::move(plan),
        operands, output_);
    for (const TensorId id : {operands[0], operands[1], output_}) {
      partition_.Share(id);
    }
    return on_dpu ? "on the DPU" : "as a 1x1 convolution of both inputs";
  }

  std::string operator()(const Norm& norm) {
    partition_.Add(PlanNorm(norm, in(), out(), target_), {input_}, output_);
    return fmt::format("through scratch and lookup tables, to within {} steps",
                       NormTolerance(norm, in(), out()));
  }

  std::string operator()(const Reshape& /*reshape*/) { return nodes_.View(input_, output_); }

  std::string operator()(const Slice& slice) {
    return nodes_.PickChannels(input_, slice.begin.back(), slice.step.back(), output_);
  }

  std::string operator()(const Concatenate& /*join*/) {
    return nodes_.JoinChannels(op_.inputs, output_);
  }

 private:
  // This returns a copy, since new tensors move the others.
  Tensor At(TensorId id) const { return partition_.tensors[id]; }
  const Tensor& in() const { return graph_.tensors[input_]; }
  const Tensor& out() const { return graph_.tensors[op_.output()]; }

  // `build` works in fp16 on the input's steps, so it must scale as its input does. Each of its
  // roundings is then worth a small part of one of those steps.
  std::string ThroughHalves(TensorId output, auto build) {
    const double ratio = double{in().quantization.scale()} / At(output).quantization.scale();
    DeclineUnless(ratio <= 4, "its scales are too far apart");
    const TensorId from = halves_.Widened(input_, 1);
    const TensorId to = partition_.Temporary({out().name, DataType::kFloat32, At(output).shape});
    const std::string route = build(from, to);
    halves_.Narrow(to, ratio, output);
    return "in fp16, " + route;
  }

  std::string Average(const AveragePool& pool, TensorId output) {
    const size_t nodes = partition_.nodes.size();
    try {
      return AverageInInt8(pool, output);
    } catch (const Declined&) {
      partition_.nodes.erase(partition_.nodes.begin() + nodes, partition_.nodes.end());
      const Tensor result = At(output);
      if (!target_.Allows(Form::kFp16ToInt8) || !KeepsValues(result, result, pool.activation))
        throw;
    }
    AveragePool plain = pool;
    plain.activation = Activation::kNone;
    return ThroughHalves(
        output, [&](TensorId from, TensorId to) { return halves_.Average(plain, from, to); });
  }

  std::string AverageInInt8(AveragePool pool, TensorId output) {
    const Tensor result = At(output);
    DeclineUnless(pool.counts_padding || !IsPadded(pool.window, in(), result),
                  "the NPU's average that leaves padding out is unreliable");
    if (KeepsValues(in(), result, pool.activation)) {
      try {
        partition_.Add(PlanPool(pool.window, false, in(), result, target_), {input_}, output);
        return "directly";
      } catch (const Declined&) {
        // A convolution has other limits.
      }
    }
    const TensorId source = ShrinkPlane(pool.window, result);
    nodes_.Convolve(AverageLayer(At(source), result, pool.window, pool.activation, limits_.kernel),
                    source, output);
    return source == input_ ? "as a depthwise convolution" : "as two depthwise convolutions";
  }

  // If `window` is the whole of a plane too large for a kernel, averages blocks of that first. The
  // extra rounding keeps the result within 1 only if the output's steps are not much finer.
  TensorId ShrinkPlane(Window& window, const Tensor& result) {
    const bool whole = window.y.kernel == in().height() && window.x.kernel == in().width() &&
                       result.pixels() == 1 && !IsPadded(window, in(), result);
    if (!whole || std::max(in().height(), in().width()) <= limits_.kernel ||
        in().quantization.scale() > 1.8 * result.quantization.scale()) {
      return input_;
    }
    const auto block = [this](int size) {
      int factor = DivideUp(size, limits_.kernel);
      while (factor < limits_.stride && size % factor != 0) ++factor;
      DeclineUnless(factor <= limits_.stride && size % factor == 0,
                    "a window side of {} is over the NPU's {}", size, limits_.kernel);
      return WindowAxis{factor, factor};
    };
    const Window blocks{block(in().height()), block(in().width())};
    window = {{in().height() / blocks.y.kernel}, {in().width() / blocks.x.kernel}};
    Tensor shrunk = in().Like();
    shrunk.shape = {in().batch(), window.y.kernel, window.x.kernel, in().channels()};
    const TensorId id = partition_.Temporary(shrunk);
    nodes_.Convolve(AverageLayer(in(), shrunk, blocks, Activation::kNone, limits_.kernel), input_,
                    id);
    return id;
  }

  const Graph& graph_;
  const Operator& op_;
  const CompileOptions& options_;
  const Target& target_ = options_.target;
  const hw::Limits& limits_ = target_.chip->limits;
  bool exact_;
  Partition& partition_;
  NodeBuilder nodes_{options_, partition_};
  HalfBuilder halves_{options_, partition_};
  TensorId input_ = op_.inputs[0];
  TensorId output_;
};

}  // namespace

std::string Lower(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
                  Partition& partition) {
  const Tensor& output = graph.tensors[op.output()];
  Operator unclamped = op;
  const Range range = ActivationRange(TakeActivation(unclamped), output);
  const bool saturates = range == RangeOf(output.type);
  const size_t nodes = partition.nodes.size();
  try {
    if (saturates || options.target.Allows(Form::kClamps))
      return Lowering(graph, op, options, exact, partition, op.output()).Run();
  } catch (const Declined&) {
    // Only a planned layer knows whether its lower clamp is at zero.
    if (saturates || options.target.Allows(Form::kLowerClamp)) throw;
    partition.nodes.erase(partition.nodes.begin() + nodes, partition.nodes.end());
  }

  const TensorId whole = partition.Temporary(output);
  const std::string route = Lowering(graph, unclamped, options, exact, partition, whole).Run();
  partition.Add(PlanLookup(ClampTable(range, output.type), output, output, options.target), {whole},
                op.output());
  return route + ", and its activation through a lookup table";
}

}  // namespace rocket::npu
