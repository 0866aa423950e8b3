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

// Leaves `op` with none.
Activation TakeActivation(Operator& op) {
  return std::visit(
      [](auto& kind) {
        if constexpr (requires { kind.activation; }) {
          return std::exchange(kind.activation, Activation::kNone);
        } else {
          return Activation::kNone;
        }
      },
      op.kind);
}

Lookup ClampTable(Range range, DataType type) {
  Lookup lookup{Bytes(256)};
  for (int value = RangeOf(type).min; value <= RangeOf(type).max; ++value)
    lookup.table[static_cast<uint8_t>(value)] = std::clamp(value, range.min, range.max);
  return lookup;
}

class Router {
 public:
  // The result goes to `output`, which is the operator's own or a temporary like it.
  Router(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
         Work& work, TensorId output)
      : graph_(graph), op_(op), options_(options), exact_(exact), work_(work), output_(output) {}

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
    if (IsDilated(conv.window)) return "with zeros between its taps";
    const bool grouped = conv.depthwise ? out().channels() > in().channels() : conv.groups > 1;
    return grouped ? "as plain convolutions, with zeros between the groups" : "directly";
  }

  std::string operator()(const AveragePool& pool) { return Average(pool, output_); }

  std::string operator()(const Reduce& /*mean*/) {
    Tensor means = out();
    means.shape = {in().batch(), 1, 1, in().channels()};
    const TensorId pooled = work_.Temporary(means);
    std::string route = Average({{{in().height()}, {in().width()}}}, pooled);
    work_.View(pooled, 0, output_);
    return route;
  }

  std::string operator()(const MaxPool& pool) {
    DeclineUnless(options_.pooling, "the driver would time a pooling task out");
    const bool plain = Keeps(in(), out(), pool.activation);
    Tensor pooled = in();
    pooled.shape = out().shape;
    // A wide window allows few columns, and two 3x3 maxima make one 5x5.
    const int side = pool.window.y.kernel;
    const auto centred = [&](const WindowAxis& axis) {
      return axis.kernel == side && axis.stride == 1 && 2 * axis.pad + 1 == side;
    };
    // The vendor's compiler gives windows of up to 7 this many.
    const int widest = options_.tuned && side <= 7 ? 16 : 1;
    const bool repeats = out().width() > widest && side > 3 && side < 32 &&
                         centred(pool.window.y) && centred(pool.window.x) &&
                         in().shape == out().shape;
    const Window window = repeats ? Window{{3, 1, 1, 1}, {3, 1, 1, 1}} : pool.window;
    TensorId latest = input_;
    for (int left = repeats ? side / 2 : 1; left > 0; --left) {
      const TensorId next = left == 1 && plain ? output_ : work_.Temporary(pooled);
      work_.Run(PlanPool(window, true, At(latest), At(next), widest), {latest}, next);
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
      DeclineUnless(!exact_ && options_.tuned && options_.dpu_arithmetic, "it needs its table");
      work_.Run(PlanLeak(lookup, in(), out(), work_.homes[input_].stride), {input_}, output_);
      for (const TensorId id : {input_, output_}) work_.homes[work_.Locate(id).first].shared = true;
      return "on the DPU, with two slopes";
    } catch (const Declined&) {
      // A table takes any function.
    }
    work_.Run(PlanLookup(lookup, in(), out()), {input_}, output_);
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
    const auto [a, a_group] = work_.Locate(operands[0]);
    const auto [b, b_group] = work_.Locate(operands[1]);
    if (a == b && std::abs(a_group - b_group) < Groups(out()))
      operands[1] = Copy(operands[1], stride);
    for (TensorId& id : operands) {
      if (work_.homes[id].stride != stride) id = Copy(id, stride);
    }
    const Tensor &first = At(operands[0]), &second = At(operands[1]);
    Plan plan;
    try {
      DeclineUnless(IsSum(binary), "the DPU's arithmetic is switched off");
      plan = PlanSum(binary, first, second, out(), stride, options_);
    } catch (const Declined&) {
      if (!options_.dpu_arithmetic) throw;
    }
    const bool on_dpu = plan == nullptr;
    work_.Run(on_dpu ? PlanArithmetic(binary, first, second, out(), stride) : std::move(plan),
              operands, output_);
    for (const TensorId id : {operands[0], operands[1], output_}) {
      work_.homes[work_.Locate(id).first].shared = true;
    }
    return on_dpu ? "on the DPU" : "as a 1x1 convolution of both inputs";
  }

  std::string operator()(const Norm& norm) {
    work_.Run(PlanNorm(norm, in(), out()), {input_}, output_);
    return fmt::format("through scratch and lookup tables, to within {} steps",
                       NormTolerance(norm, in(), out()));
  }

  std::string operator()(const Reshape&) {
    work_.View(input_, 0, output_);
    return "by addresses alone";
  }

  std::string operator()(const Slice& slice) {
    const int begin = slice.begin.back(), step = slice.step.back(), count = out().channels();
    if (begin % kGroupChannels == 0 && step == 1 && SameInCube(in(), out())) {
      work_.View(input_, begin / kGroupChannels, output_);
      return "by addresses alone";
    }
    const auto [least, most] = std::minmax({begin, begin + (count - 1) * step});
    const int skipped = least / kGroupChannels * kGroupChannels;
    const TensorId span = work_.Temporary(out(), most + 1 - skipped);
    work_.tensors[span].type = in().type;
    work_.tensors[span].quantization = in().quantization;
    work_.View(input_, skipped / kGroupChannels, span);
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
      for (int i = 0; i < At(part).channels(); ++i) sources.push_back(spread + i);
      spread += Groups(At(part)) * kGroupChannels;
      if (SameInCube(At(part), out())) continue;
      const TensorId rescaled = work_.Temporary(out(), At(part).channels());
      Rescale(std::exchange(part, rescaled), rescaled, stride);
    }
    const std::vector<bool> in_place = work_.JoinsInPlace(parts, stride);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!in_place[i]) parts[i] = Copy(parts[i], stride);
    }
    if (sources.back() + 1 == out().channels()) {
      work_.Join(parts, output_);
      return parts == op_.inputs ? "by addresses alone" : "by addresses, with some inputs copied";
    }
    // Each part starts a group, so gaps lie between them.
    const TensorId gapped = work_.Temporary(out(), spread);
    Plan closing = PlanLayer(SelectingLayer(At(gapped), out(), sources), options_);
    work_.Join(parts, gapped);
    work_.Run(std::move(closing), {gapped}, output_);
    return "by addresses, then a 1x1 convolution that closes the gaps";
  }

  template <typename Kind>
  std::string operator()(const Kind& /*kind*/) {
    throw Declined("it has no NPU form");
  }

 private:
  // A copy, since new tensors move the others.
  Tensor At(TensorId id) const { return work_.tensors[id]; }
  const Tensor& in() const { return graph_.tensors[input_]; }
  const Tensor& out() const { return graph_.tensors[op_.output()]; }

  bool IsDilated(const Window& window) const {
    return !options_.dilation &&
           (window.y.span() > window.y.kernel || window.x.span() > window.x.kernel);
  }

  // Whether moving the int8 values as they are is all that it takes.
  static bool Keeps(const Tensor& from, const Tensor& to, Activation activation) {
    return SameInCube(from, to) && ActivationRange(activation, to) == RangeOf(to.type);
  }

  void Convolve(const Graph& layer, TensorId input, TensorId output) {
    Convolve(layer, layer.operators[0], input, output);
  }

  // `op` belongs to `graph`, and stands for work from `input` to `output`.
  void Convolve(const Graph& graph, Operator op, TensorId input, TensorId output) {
    auto& conv = std::get<Convolution>(op.kind);
    const Tensor& result = graph.tensors[op.output()];
    // A lone window's stride means nothing.
    if (result.height() == 1 && conv.window.y.stride > 7) conv.window.y.stride = 1;
    if (result.width() == 1 && conv.window.x.stride > 7) conv.window.x.stride = 1;
    if (IsDilated(conv.window)) return Convolve(UndilatedLayer(graph, op), input, output);
    if (conv.depthwise ? result.channels() > graph.tensors[op.inputs[0]].channels()
                       : conv.groups > 1) {
      return ConvolveDensely(graph, op, input, output);
    }
    work_.Run(&graph == &graph_ ? PlanConvolution(graph, op, options_)
                                : PlanLayer({graph.tensors, {op}}, options_),
              {input}, output);
  }

  // A run of groups at a time, each as a plain convolution between slices of the cubes.
  void ConvolveDensely(const Graph& graph, const Operator& op, TensorId input, TensorId output) {
    const auto& conv = std::get<Convolution>(op.kind);
    const Tensor from = graph.tensors[op.inputs[0]].Like(), to = graph.tensors[op.output()].Like();
    const int groups = conv.depthwise ? from.channels() : conv.groups;
    const int depth = from.channels() / groups, width = to.channels() / groups;
    const int taps = conv.window.y.kernel * conv.window.x.kernel;
    // Longer runs take fewer tasks, and multiply more zeros.
    const int least =
        std::lcm(kGroupChannels / std::gcd(depth, kGroupChannels), 32 / std::gcd(width, 32));
    const int run = RoundUp(DivideUp(taps == 1 ? 128 : taps <= 49 ? 64 : 16, depth), least);
    if (run >= groups) return Convolve(DenseLayer(graph, op, 0, groups), input, output);
    std::vector<TensorId> parts;
    for (int first = 0; first < groups; first += run) {
      const int count = std::min(run, groups - first);
      const TensorId slice = work_.Temporary(from, count * depth);
      work_.View(input, first * depth / kGroupChannels, slice);
      parts.push_back(work_.Temporary(to, count * width));
      Convolve(DenseLayer(graph, op, first, count), slice, parts.back());
    }
    work_.Join(parts, output);
  }

  // A direct convolution writes groups a plane apart, and a depthwise one rounds that up to 4.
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
    const TensorId copy = work_.Temporary(At(input));
    Rescale(input, copy, stride);
    return copy;
  }

  int64_t SharedStride(const std::vector<TensorId>& ids) const {
    int64_t least = INT64_MAX;
    for (const TensorId id : ids) least = std::min(least, work_.homes[id].stride);
    return least;
  }

  std::string Average(AveragePool pool, TensorId output) {
    const Tensor result = At(output);
    DeclineUnless(pool.counts_padding || !IsPadded(pool.window, in(), result),
                  "the NPU's average that leaves padding out is unreliable");
    if (options_.pooling && Keeps(in(), result, pool.activation)) {
      try {
        work_.Run(PlanPool(pool.window, false, in(), result), {input_}, output);
        return "directly";
      } catch (const Declined&) {
        // A convolution has other limits.
      }
    }
    const TensorId source = ShrinkPlane(pool.window, result);
    Convolve(AverageLayer(At(source), result, pool.window, pool.activation), source, output);
    return source == input_ ? "as a depthwise convolution" : "as two depthwise convolutions";
  }

  // If `window` is the whole of a plane too large for a kernel, averages blocks of that first. The
  // extra rounding keeps the result within 1 only if the output's steps are not much finer.
  TensorId ShrinkPlane(Window& window, const Tensor& result) {
    const bool whole = window.y.kernel == in().height() && window.x.kernel == in().width() &&
                       result.pixels() == 1 && !IsPadded(window, in(), result);
    if (!whole || std::max(in().height(), in().width()) <= 32 ||
        in().quantization.scale() > 1.8 * result.quantization.scale()) {
      return input_;
    }
    const auto block = [](int size) {
      int factor = DivideUp(size, 32);
      while (factor < 7 && size % factor != 0) ++factor;
      DeclineUnless(factor <= 7 && size % factor == 0, "a window side of {} is over the NPU's 32",
                    size);
      return WindowAxis{factor, factor};
    };
    const Window blocks{block(in().height()), block(in().width())};
    window = {{in().height() / blocks.y.kernel}, {in().width() / blocks.x.kernel}};
    Tensor shrunk = in().Like();
    shrunk.shape = {in().batch(), window.y.kernel, window.x.kernel, in().channels()};
    const TensorId id = work_.Temporary(shrunk);
    Convolve(AverageLayer(in(), shrunk, blocks, Activation::kNone), input_, id);
    return id;
  }

  const Graph& graph_;
  const Operator& op_;
  const CompileOptions& options_;
  bool exact_;
  Work& work_;
  TensorId input_ = op_.inputs[0];
  TensorId output_;
};

}  // namespace

Role RoleOf(const Graph& graph, const Operator& op) {
  const Tensor& in = graph.tensors[op.inputs[0]];
  const Tensor& out = graph.tensors[op.output()];
  const auto all_inputs = [&](auto test) {
    return std::all_of(op.inputs.begin(), op.inputs.end(),
                       [&](TensorId id) { return test(graph.tensors[id]); });
  };
  const auto role = [](bool has, Role which) { return has ? which : Role::kNone; };
  if (!IsEightBit(out.type)) return Role::kNone;
  if (AffineOf(graph.tensors, op)) {
    return role(graph.tensors[op.inputs[in.constant()]].quantised(), Role::kElement);
  }
  if (!all_inputs([](const Tensor& tensor) { return IsEightBit(tensor.type); })) return Role::kNone;

  if (const auto* conv = op.As<Convolution>())
    return role(!conv->bias || !IsFloat(graph.tensors[*conv->bias].type), Role::kLayer);
  if (op.As<AveragePool>() || op.As<MaxPool>()) return Role::kLayer;
  if (op.As<Lookup>() || op.As<Norm>()) return Role::kElement;
  // The NPU rounds and saturates, where integers truncate and wrap around.
  if ((op.As<Reduce>() || op.As<Binary>()) && out.integral()) return Role::kNone;
  if (const auto* reduce = op.As<Reduce>()) {
    const bool of_planes = in.rank() >= 3 && out.channels() == in.channels() && out.pixels() == 1 &&
                           out.batch() == in.batch() &&
                           std::all_of(reduce->axes.begin(), reduce->axes.end(), [&](int axis) {
                             return in.shape[axis] == 1 || (axis > 0 && axis < in.rank() - 1);
                           });
    return role(reduce->function == Reduce::Function::kMean && of_planes, Role::kLayer);
  }
  if (const auto* binary = op.As<Binary>()) {
    return role((IsSum(*binary) || binary->function == Binary::Function::kMultiply) &&
                    all_inputs([&](const Tensor& tensor) {
                      return SamePlane(tensor, out) && tensor.channels() == out.channels();
                    }),
                Role::kElement);
  }
  if (op.As<Reshape>()) return role(SamePlane(in, out), Role::kLayout);
  if (const auto* join = op.As<Concatenate>())
    return role(join->axis == out.rank() - 1, Role::kLayout);
  if (const auto* slice = op.As<Slice>(); slice != nullptr && in.rank() > 0) {
    return role(SamePlane(in, out) && slice->size.back() == out.channels() &&
                    std::all_of(slice->step.begin(), slice->step.end() - 1,
                                [](int step) { return step == 1; }),
                Role::kLayout);
  }
  return Role::kNone;
}

std::string Route(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
                  Work& work) {
  const Tensor& output = graph.tensors[op.output()];
  Operator unclamped = op;
  const Range range = ActivationRange(TakeActivation(unclamped), output);
  if (options.clamps || range == RangeOf(output.type))
    return std::visit(Router(graph, op, options, exact, work, op.output()), op.kind);

  const TensorId whole = work.Temporary(output);
  const std::string route =
      std::visit(Router(graph, unclamped, options, exact, work, whole), unclamped.kind);
  work.Run(PlanLookup(ClampTable(range, output.type), output, output), {whole}, op.output());
  return route + ", and its activation through a lookup table";
}

}  // namespace rocket::npu
