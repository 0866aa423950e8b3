// SPDX-License-Identifier: MIT
#include "userspace/npu/node_builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"

namespace rocket::npu {
namespace {

bool IsTrivial(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0;
}

bool IsOneRow(const Graph& graph, const Operator& op) {
  const auto& [y, x] = op.As<Convolution>()->window;
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  const bool pointwise = IsTrivial(x) && input.pixels() == output.pixels();
  return IsTrivial(y) && (pointwise || (input.height() == 1 && output.height() == 1));
}

// Returns how many columns a dilated layer of one row can have once it stands upright. Taps that
// lie that many pixels apart are then in neighbouring rows.
int UprightColumns(const Graph& graph, const Operator& op) {
  const WindowAxis& x = op.As<Convolution>()->window.x;
  if (!IsOneRow(graph, op) || x.kernel == 1 || x.stride > 1) return 1;
  return std::gcd(std::gcd(x.dilation, x.pad), std::gcd(graph.tensors[op.inputs[0]].width(),
                                                        graph.tensors[op.output()].width()));
}

}  // namespace

bool KeepsValues(const Tensor& from, const Tensor& to, Activation activation) {
  if (IsFloat(to.type)) return activation == Activation::kNone;
  return SameInCube(from, to) && ActivationRange(activation, to) == RangeOf(to.type);
}

NpuOperatorPtr NodeBuilder::Plan(const Graph& graph, const Operator& op,
                                 const LayerSetup& setup) const {
  try {
    return PlanConvolution(graph, op, options_, setup);
  } catch (const Declined&) {
    if (!IsOneRow(graph, op) || setup.spreads() || graph.tensors[op.inputs[0]].width() == 1) throw;
  }
  // Tasks take whole rows of a plane, and one of many tokens or samples is too long.
  const Graph upright = UprightLayer(graph, op, 1);
  return PlanConvolution(upright, upright.operators[0], options_, setup);
}

void NodeBuilder::Convolve(const Graph& layer, TensorId input, TensorId output, LayerSetup setup) {
  setup.depends_on_sizes = true;
  Convolve(layer, layer.operators[0], input, output, setup);
}

std::string NodeBuilder::Convolve(const Graph& graph, Operator op, TensorId input, TensorId output,
                                  const LayerSetup& setup) {
  auto& conv = op.kind.Get<Convolution>();
  const Tensor& result = graph.tensors[op.output()];
  // A lone window's stride means nothing.
  if (result.height() == 1 && conv.window.y.stride > limits_.stride) conv.window.y.stride = 1;
  if (result.width() == 1 && conv.window.x.stride > limits_.stride) conv.window.x.stride = 1;
  const auto instead = [&](const Graph& layer) {
    return Convolve(layer, layer.operators[0], input, output, setup);
  };
  const bool spreads_taps =
      target_.Allows(Form::kDilation) && !setup.spreads() &&
      std::max(conv.window.y.span(), conv.window.x.span()) <= limits_.kernel &&
      UprightColumns(graph, op) == 1;
  if (IsDilated(conv.window) && !spreads_taps) {
    if (const int columns = UprightColumns(graph, op); columns > 1 && !setup.spreads())
      return instead(UprightLayer(graph, op, columns));
    instead(UndilatedLayer(graph, op, limits_.kernel));
    return "with zeros between its taps";
  }
  if (conv.depthwise ? result.channels() > graph.tensors[op.inputs[0]].channels()
                     : conv.groups > 1) {
    ConvolveDensely(graph, op, input, output, setup);
    return "as plain convolutions, with zeros between the groups";
  }
  partition_.Add(Plan(graph, op, setup), {input}, output);
  return "directly";
}

// Computes a run of groups at a time, each as a plain convolution between slices of the cubes.
void NodeBuilder::ConvolveDensely(const Graph& graph, const Operator& op, TensorId input,
                                  TensorId output, const LayerSetup& setup) {
  const auto& conv = op.kind.Get<Convolution>();
  const Tensor from = graph.tensors[op.inputs[0]].Like(), to = graph.tensors[op.output()].Like();
  const int groups = conv.depthwise ? from.channels() : conv.groups;
  const int depth = from.channels() / groups, width = to.channels() / groups;
  const int taps = conv.window.y.kernel * conv.window.x.kernel;
  const int lanes = GroupChannels(from), pass = limits_.direct_pass / CubeElementBytes(from);
  const auto convolve = [&](int first, int count, TensorId source, TensorId result) {
    const Graph layer = DenseLayer(graph, op, first, count);
    Convolve(layer, layer.operators[0], source, result, setup);
  };
  // Longer runs take fewer tasks, and multiply more zeros.
  const int least = std::lcm(lanes / std::gcd(depth, lanes), pass / std::gcd(width, pass));
  const int run = RoundUp(DivideUp(taps == 1 ? 128 : taps <= 49 ? 64 : 16, depth), least);
  if (run >= groups) return convolve(0, groups, input, output);
  std::vector<TensorId> parts;
  for (int first = 0; first < groups; first += run) {
    const int count = std::min(run, groups - first);
    const TensorId slice = partition_.Temporary(from, count * depth);
    partition_.AddView(input, first * depth / lanes, slice);
    parts.push_back(partition_.Temporary(to, count * width));
    convolve(first, count, slice, parts.back());
  }
  partition_.AddJoin(parts, output);
}

// A direct convolution writes groups a plane apart, and a depthwise one rounds that up to 4.
void NodeBuilder::Rescale(TensorId input, TensorId output, int64_t stride, Activation activation) {
  Tensor source = At(input);
  source.shape = At(output).shape;
  const Tensor out = At(output);
  if (target_.Allows(Form::kDpuCopy) && KeepsValues(out, out, activation))
    return partition_.Add(PlanCopy(source, out, stride, target_), {input}, output);
  const Graph layer = AffineLayer(source, out, UniformAffine(source, 1), activation);
  if (stride % 4 == 0) return Convolve(layer, input, output);
  ConvolveDensely(layer, layer.operators[0], input, output, {.depends_on_sizes = true});
}

TensorId NodeBuilder::Copy(TensorId input, int64_t stride) {
  const TensorId copy = Temporary(At(input));
  Rescale(input, copy, stride);
  return copy;
}

int64_t NodeBuilder::SharedStride(const std::vector<TensorId>& ids) const {
  int64_t least = INT64_MAX;
  for (const TensorId id : ids) least = std::min(least, partition_.cubes[id].stride);
  return least;
}

std::string NodeBuilder::View(TensorId input, TensorId output) {
  partition_.AddView(input, 0, output);
  return "by addresses alone";
}

std::string NodeBuilder::PickChannels(TensorId input, int begin, int step, TensorId output) {
  const Tensor in = At(input), out = At(output);
  const int count = out.channels(), lanes = GroupChannels(in);
  if (begin % lanes == 0 && step == 1 && SameInCube(in, out)) {
    partition_.AddView(input, begin / lanes, output);
    return "by addresses alone";
  }
  const auto [least, most] = std::minmax({begin, begin + (count - 1) * step});
  const int skipped = least / lanes * lanes;
  const TensorId span = partition_.Temporary(out, most + 1 - skipped);
  partition_.tensors[span].type = in.type;
  partition_.tensors[span].quantization = in.quantization;
  partition_.AddView(input, skipped / lanes, span);
  std::vector<int> sources(count);
  for (int i = 0; i < count; ++i) sources[i] = begin + i * step - skipped;
  Convolve(SelectingLayer(At(span), out, sources), span, output);
  return "as a 1x1 convolution that picks channels";
}

std::string NodeBuilder::JoinChannels(const std::vector<TensorId>& inputs, TensorId output) {
  const Tensor out = At(output);
  std::vector<TensorId> parts = inputs;
  const int64_t stride = SharedStride(parts);
  std::vector<int> sources;
  int spread = 0;
  for (TensorId& part : parts) {
    const int room = Groups(At(part)) * GroupChannels(out);
    // An int8 layer with padding channels would write over the start of the next part.
    if (!IsFloat(out.type) && room % limits_.direct_pass != 0)
      DeclineUnlessAllowed(target_, Form::kUnpaddedChannels);
    for (int i = 0; i < At(part).channels(); ++i) sources.push_back(spread + i);
    spread += room;
    if (SameInCube(At(part), out)) continue;
    const TensorId rescaled = partition_.Temporary(out, At(part).channels());
    Rescale(std::exchange(part, rescaled), rescaled, stride);
  }
  const std::vector<bool> in_place = partition_.JoinsInPlace(parts, stride);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!in_place[i]) parts[i] = Copy(parts[i], stride);
    DeclineUnless(i + 1 == parts.size() || in_place[i] || !partition_.cubes[parts[i]].overruns,
                  "each copy of its inputs would write over the next");
  }
  if (sources.back() + 1 == out.channels()) {
    partition_.AddJoin(parts, output);
    return parts == inputs ? "by addresses alone" : "by addresses, with some inputs copied";
  }
  // Each part starts a group, so gaps lie between them.
  const TensorId gapped = partition_.Temporary(out, spread);
  const Graph layer = SelectingLayer(At(gapped), out, sources);
  NpuOperatorPtr closing = Plan(layer, layer.operators[0], {});
  partition_.AddJoin(parts, gapped);
  partition_.Add(std::move(closing), {gapped}, output);
  return "by addresses, then a 1x1 convolution that closes the gaps";
}

std::string NodeBuilder::Pool(const MaxPool& pool, TensorId input, TensorId output) {
  const Tensor in = At(input), out = At(output);
  const bool plain = KeepsValues(in, out, pool.activation);
  Tensor pooled = in;
  pooled.shape = out.shape;
  // A wide window allows few columns, and two 3x3 maxima make one 5x5.
  const int side = pool.window.y.kernel;
  const auto centred = [&](const WindowAxis& axis) {
    return axis.kernel == side && axis.stride == 1 && 2 * axis.pad + 1 == side;
  };
  const bool repeats = out.width() > WidePoolColumns(pool.window, target_) && side > 3 &&
                       side < 32 && centred(pool.window.y) && centred(pool.window.x) &&
                       in.shape == out.shape;
  const Window window = repeats ? Window{{3, 1, 1, 1}, {3, 1, 1, 1}} : pool.window;
  TensorId latest = input;
  for (int left = repeats ? side / 2 : 1; left > 0; --left) {
    const TensorId next = left == 1 && plain ? output : Temporary(pooled);
    partition_.Add(PlanPool(window, true, At(latest), At(next), target_), {latest}, next);
    latest = next;
  }
  if (!plain) Rescale(latest, output, RoundUp(out.pixels(), 4), pool.activation);
  return repeats ? "as 3x3 pools in turn" : "directly";
}

std::string NodeBuilder::Repeat(TensorId input, TensorId output) {
  const Tensor in = At(input), out = At(output);
  const int down = out.height() / in.height(), across = out.width() / in.width();
  if (down == across && target_.Allows(Form::kNearestResize)) {
    if (!SameInCube(in, out)) {
      Tensor rescaled = out;
      rescaled.shape = in.shape;
      const TensorId source = std::exchange(input, Temporary(rescaled));
      Rescale(source, input, RoundUp(in.pixels(), 4));
    }
    partition_.Add(PlanEnlargement(down, At(input), target_), {input}, output);
    return "on the DPU";
  }
  const Window window{{down, 1, 1, down - 1}, {across, 1, 1, across - 1}};
  Convolve(BoxLayer(in, out, window, 1), input, output, {.spread_y = down, .spread_x = across});
  return "as a transposed depthwise convolution";
}

}  // namespace rocket::npu
