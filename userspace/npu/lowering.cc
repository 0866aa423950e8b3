// SPDX-License-Identifier: MIT
#include "userspace/npu/lowering.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/norm.h"
#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

bool SamePlane(const Tensor& a, const Tensor& b) {
  return a.batch() == b.batch() && a.pixels() == b.pixels();
}

bool IsSum(const Binary& binary) {
  return binary.function == Binary::Function::kAdd ||
         binary.function == Binary::Function::kSubtract;
}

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
    const OpList<Convolution, AveragePool, Reduce, MaxPool, Lookup, Binary, Norm, Reshape, Slice,
                 Concatenate>
        known;
    return VisitAmong(known, *this, op_.kind,
                      []() -> std::string { throw Declined("it has no NPU form"); });
  }

  std::string operator()(const Convolution& conv) {
    try {
      Convolve(graph_, op_, input_, output_);
    } catch (const Declined&) {
      if (!IsFullyConnected(graph_.tensors, op_) || in().width() == 1) throw;
      // Tasks take whole rows of a plane, and one of many tokens is too long.
      Graph layer = DenseLayer(graph_, op_, 0, 1);
      for (const TensorId id : {layer.operators[0].inputs[0], layer.operators[0].output()}) {
        Tensor& tensor = layer.tensors[id];
        tensor.shape = {tensor.batch(), static_cast<int>(tensor.pixels()), 1, tensor.channels()};
      }
      Convolve(layer, input_, output_);
    }
    if (NeedsZeroTaps(conv.window)) return "with zeros between its taps";
    const bool grouped = conv.depthwise ? out().channels() > in().channels() : conv.groups > 1;
    return grouped ? "as plain convolutions, with zeros between the groups" : "directly";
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

  std::string operator()(const MaxPool& pool) {
    const bool plain = KeepsValues(in(), out(), pool.activation);
    Tensor pooled = in();
    pooled.shape = out().shape;
    // A wide window allows few columns, and two 3x3 maxima make one 5x5.
    const int side = pool.window.y.kernel;
    const auto centred = [&](const WindowAxis& axis) {
      return axis.kernel == side && axis.stride == 1 && 2 * axis.pad + 1 == side;
    };
    const bool repeats = out().width() > WidePoolColumns(pool.window, target_) && side > 3 &&
                         side < 32 && centred(pool.window.y) && centred(pool.window.x) &&
                         in().shape == out().shape;
    const Window window = repeats ? Window{{3, 1, 1, 1}, {3, 1, 1, 1}} : pool.window;
    TensorId latest = input_;
    for (int left = repeats ? side / 2 : 1; left > 0; --left) {
      const TensorId next = left == 1 && plain ? output_ : partition_.Temporary(pooled);
      partition_.Add(PlanPool(window, true, At(latest), At(next), target_), {latest}, next);
      latest = next;
    }
    if (!plain) Rescale(latest, output_, RoundUp(out().pixels(), 4), pool.activation);
    return repeats ? "as 3x3 pools in turn" : "directly";
  }

  std::string operator()(const Lookup& lookup) {
    if (ChangesNothing(lookup, in(), out())) return (*this)(Reshape{});
    const bool converts = lookup.table == TableOf(Convert{}, in(), out());
    // Integers allow no step of slack, and neither does ONNX's QuantizeLinear.
    exact_ |= out().integral() || (converts && out().quantization.ties_to_even);
    if (!exact_ && converts) {
      Rescale(input_, output_, RoundUp(out().pixels(), 4));
      return "as a depthwise convolution";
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
      Convolve(AffineLayer(At(variable), out(), *affine, binary.activation), variable, output_);
      return "as a depthwise convolution";
    }
    std::vector<TensorId> operands = op_.inputs;
    const int64_t stride = SharedStride(operands);
    const auto [a, a_group] = partition_.Locate(operands[0]);
    const auto [b, b_group] = partition_.Locate(operands[1]);
    if (a == b && std::abs(a_group - b_group) < Groups(out()))
      operands[1] = Copy(operands[1], stride);
    for (TensorId& id : operands) {
      if (partition_.cubes[id].stride != stride) id = Copy(id, stride);
    }
    const Tensor &first = At(operands[0]), &second = At(operands[1]);
    NpuOperatorPtr plan;
    try {
      if (IsSum(binary)) plan = PlanSum(binary, first, second, out(), stride, options_);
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

  std::string operator()(const Reshape&) {
    partition_.AddView(input_, 0, output_);
    return "by addresses alone";
  }

  std::string operator()(const Slice& slice) {
    const int begin = slice.begin.back(), step = slice.step.back(), count = out().channels();
    if (begin % kGroupChannels == 0 && step == 1 && SameInCube(in(), out())) {
      partition_.AddView(input_, begin / kGroupChannels, output_);
      return "by addresses alone";
    }
    const auto [least, most] = std::minmax({begin, begin + (count - 1) * step});
    const int skipped = least / kGroupChannels * kGroupChannels;
    const TensorId span = partition_.Temporary(out(), most + 1 - skipped);
    partition_.tensors[span].type = in().type;
    partition_.tensors[span].quantization = in().quantization;
    partition_.AddView(input_, skipped / kGroupChannels, span);
    std::vector<int> sources(count);
    for (int i = 0; i < count; ++i) sources[i] = begin + i * step - skipped;
    Convolve(SelectingLayer(At(span), out(), sources), span, output_);
    return "as a 1x1 convolution that picks channels";
  }

  std::string operator()(const Concatenate&) {
    std::vector<TensorId> parts = op_.inputs;
    const int64_t stride = SharedStride(parts);
    std::vector<int> sources;
    int spread = 0;
    for (TensorId& part : parts) {
      // A layer with padding channels would write over the start of the next part.
      if (Groups(At(part)) * kGroupChannels % limits_.direct_pass != 0)
        DeclineUnlessAllowed(target_, Form::kUnpaddedChannels);
      for (int i = 0; i < At(part).channels(); ++i) sources.push_back(spread + i);
      spread += Groups(At(part)) * kGroupChannels;
      if (SameInCube(At(part), out())) continue;
      const TensorId rescaled = partition_.Temporary(out(), At(part).channels());
      Rescale(std::exchange(part, rescaled), rescaled, stride);
    }
    const std::vector<bool> in_place = partition_.JoinsInPlace(parts, stride);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!in_place[i]) parts[i] = Copy(parts[i], stride);
    }
    if (sources.back() + 1 == out().channels()) {
      partition_.AddJoin(parts, output_);
      return parts == op_.inputs ? "by addresses alone" : "by addresses, with some inputs copied";
    }
    // Each part starts a group, so gaps lie between them.
    const TensorId gapped = partition_.Temporary(out(), spread);
    NpuOperatorPtr closing = PlanLayer(SelectingLayer(At(gapped), out(), sources), options_);
    partition_.AddJoin(parts, gapped);
    partition_.Add(std::move(closing), {gapped}, output_);
    return "by addresses, then a 1x1 convolution that closes the gaps";
  }

 private:
  // This returns a copy, since new tensors move the others.
  Tensor At(TensorId id) const { return partition_.tensors[id]; }
  const Tensor& in() const { return graph_.tensors[input_]; }
  const Tensor& out() const { return graph_.tensors[op_.output()]; }

  bool NeedsZeroTaps(const Window& window) const {
    return IsDilated(window) && !target_.Allows(Form::kDilation);
  }

  // Tells whether moving the int8 values as they are is all that it takes.
  static bool KeepsValues(const Tensor& from, const Tensor& to, Activation activation) {
    return SameInCube(from, to) && ActivationRange(activation, to) == RangeOf(to.type);
  }

  void Convolve(const Graph& layer, TensorId input, TensorId output) {
    Convolve(layer, layer.operators[0], input, output);
  }

  // `op` belongs to `graph`, and stands for work from `input` to `output`.
  void Convolve(const Graph& graph, Operator op, TensorId input, TensorId output) {
    auto& conv = op.kind.Get<Convolution>();
    const Tensor& result = graph.tensors[op.output()];
    // A lone window's stride means nothing.
    if (result.height() == 1 && conv.window.y.stride > limits_.stride) conv.window.y.stride = 1;
    if (result.width() == 1 && conv.window.x.stride > limits_.stride) conv.window.x.stride = 1;
    if (NeedsZeroTaps(conv.window))
      return Convolve(UndilatedLayer(graph, op, limits_.kernel), input, output);
    if (conv.depthwise ? result.channels() > graph.tensors[op.inputs[0]].channels()
                       : conv.groups > 1) {
      return ConvolveDensely(graph, op, input, output);
    }
    partition_.Add(PlanConvolution(graph, op, options_), {input}, output);
  }

  // Computes a run of groups at a time, each as a plain convolution between slices of the cubes.
  void ConvolveDensely(const Graph& graph, const Operator& op, TensorId input, TensorId output) {
    const auto& conv = op.kind.Get<Convolution>();
    const Tensor from = graph.tensors[op.inputs[0]].Like(), to = graph.tensors[op.output()].Like();
    const int groups = conv.depthwise ? from.channels() : conv.groups;
    const int depth = from.channels() / groups, width = to.channels() / groups;
    const int taps = conv.window.y.kernel * conv.window.x.kernel;
    // Longer runs take fewer tasks, and multiply more zeros.
    const int least = std::lcm(kGroupChannels / std::gcd(depth, kGroupChannels),
                               limits_.direct_pass / std::gcd(width, limits_.direct_pass));
    const int run = RoundUp(DivideUp(taps == 1 ? 128 : taps <= 49 ? 64 : 16, depth), least);
    if (run >= groups) return Convolve(DenseLayer(graph, op, 0, groups), input, output);
    std::vector<TensorId> parts;
    for (int first = 0; first < groups; first += run) {
      const int count = std::min(run, groups - first);
      const TensorId slice = partition_.Temporary(from, count * depth);
      partition_.AddView(input, first * depth / kGroupChannels, slice);
      parts.push_back(partition_.Temporary(to, count * width));
      Convolve(DenseLayer(graph, op, first, count), slice, parts.back());
    }
    partition_.AddJoin(parts, output);
  }

  // Copies `input` into the encoding of `output`, whose groups are `stride` apart. A direct
  // convolution writes groups a plane apart, and a depthwise one rounds that up to 4.
  void Rescale(TensorId input, TensorId output, int64_t stride,
               Activation activation = Activation::kNone) {
    const size_t channels = At(input).channels();
    const Affine unit{std::vector<double>(channels, 1), std::vector<double>(channels)};
    Tensor source = At(input);
    source.shape = At(output).shape;
    const Graph layer = AffineLayer(source, At(output), unit, activation);
    if (stride % 4 == 0) return Convolve(layer, input, output);
    ConvolveDensely(layer, layer.operators[0], input, output);
  }

  TensorId Copy(TensorId input, int64_t stride) {
    const TensorId copy = partition_.Temporary(At(input));
    Rescale(input, copy, stride);
    return copy;
  }

  int64_t SharedStride(const std::vector<TensorId>& ids) const {
    int64_t least = INT64_MAX;
    for (const TensorId id : ids) least = std::min(least, partition_.cubes[id].stride);
    return least;
  }

  std::string Average(AveragePool pool, TensorId output) {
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
    Convolve(AverageLayer(At(source), result, pool.window, pool.activation, limits_.kernel), source,
             output);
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
    Convolve(AverageLayer(in(), shrunk, blocks, Activation::kNone, limits_.kernel), input_, id);
    return id;
  }

  const Graph& graph_;
  const Operator& op_;
  const CompileOptions& options_;
  const Target& target_ = options_.target;
  const hw::Limits& limits_ = target_.chip->limits;
  bool exact_;
  Partition& partition_;
  TensorId input_ = op_.inputs[0];
  TensorId output_;
};

}  // namespace

Benefit BenefitOf(const Graph& graph, const Operator& op) {
  const Tensor& in = graph.tensors[op.inputs[0]];
  const Tensor& out = graph.tensors[op.output()];
  const auto all_inputs = [&](auto test) {
    return std::all_of(op.inputs.begin(), op.inputs.end(),
                       [&](TensorId id) { return test(graph.tensors[id]); });
  };
  const auto benefit = [](bool has, Benefit which) { return has ? which : Benefit::kNone; };
  if (!IsEightBit(out.type)) return Benefit::kNone;
  if (AffineOf(graph.tensors, op)) {
    return benefit(graph.tensors[op.inputs[in.constant()]].quantised(), Benefit::kElement);
  }
  if (!all_inputs([](const Tensor& tensor) { return IsEightBit(tensor.type); }))
    return Benefit::kNone;

  if (const auto* conv = op.As<Convolution>())
    return benefit(!conv->bias || !IsFloat(graph.tensors[*conv->bias].type), Benefit::kLayer);
  if (op.As<AveragePool>() || op.As<MaxPool>()) return Benefit::kLayer;
  if (op.As<Lookup>() || op.As<Norm>()) return Benefit::kElement;
  // The NPU rounds and saturates, where integers truncate and wrap around.
  if ((op.As<Reduce>() || op.As<Binary>()) && out.integral()) return Benefit::kNone;
  if (const auto* reduce = op.As<Reduce>()) {
    const bool of_planes = in.rank() >= 3 && out.channels() == in.channels() && out.pixels() == 1 &&
                           out.batch() == in.batch() &&
                           std::all_of(reduce->axes.begin(), reduce->axes.end(), [&](int axis) {
                             return in.shape[axis] == 1 || (axis > 0 && axis < in.rank() - 1);
                           });
    return benefit(reduce->function == Reduce::Function::kMean && of_planes, Benefit::kLayer);
  }
  if (const auto* binary = op.As<Binary>()) {
    return benefit((IsSum(*binary) || binary->function == Binary::Function::kMultiply) &&
                       all_inputs([&](const Tensor& tensor) {
                         return SamePlane(tensor, out) && tensor.channels() == out.channels();
                       }),
                   Benefit::kElement);
  }
  if (op.As<Reshape>()) return benefit(SamePlane(in, out), Benefit::kLayout);
  if (const auto* join = op.As<Concatenate>())
    return benefit(join->axis == out.rank() - 1, Benefit::kLayout);
  if (const auto* slice = op.As<Slice>(); slice != nullptr && in.rank() > 0) {
    return benefit(SamePlane(in, out) && slice->size.back() == out.channels() &&
                       std::all_of(slice->step.begin(), slice->step.end() - 1,
                                   [](int step) { return step == 1; }),
                   Benefit::kLayout);
  }
  return Benefit::kNone;
}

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
