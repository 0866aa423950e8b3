// SPDX-License-Identifier: MIT
// Chooses how the host lays an image out for the first layer. As a plain cube, its three channels
// would cost the NPU as much as 32.
#include "userspace/npu/lowering.h"

#include <cmath>
#include <utility>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/program/host_cost.h"

namespace rocket::npu {
namespace {

struct Arrangement {
  NpuOperatorPtr plan;
  Tensor cube;
  Gathering gathering;
  bool packed;
  const char* route;
};

// The host puts each window's columns side by side, and with `rows` its rows too. The weights keep
// their order.
Arrangement Unrolled(const Graph& graph, const Operator& op, bool rows,
                     const CompileOptions& options) {
  Graph layer = DenseLayer(graph, op, 0, 1);
  auto& conv = layer.operators[0].kind.Get<Convolution>();
  Tensor &cube = layer.tensors[layer.operators[0].inputs[0]],
         &weights = layer.tensors[conv.weights];
  const Tensor& output = graph.tensors[op.output()];
  const Window window{rows ? std::exchange(conv.window.y, {}) : WindowAxis(),
                      std::exchange(conv.window.x, {})};
  const int channels = cube.channels() * window.y.kernel * window.x.kernel;
  cube.shape = {cube.batch(), rows ? output.height() : cube.height(), output.width(), channels};
  weights.shape = {output.channels(), conv.window.y.kernel, 1, channels};
  DeclineUnless(window.y.kernel <= 1024 && window.x.kernel <= 1024 &&
                    1.0 * cube.batch() * cube.pixels() * channels < 0x1p28,
                "it is too large");
  return {PlanLayer(layer, options),
          cube,
          {op.inputs[0], window},
          false,
          rows ? "with each window laid out as channels"
               : "with each window's columns laid out as channels"};
}

// A packed layer writes whole passes, or else one group as the vendor's narrowest ones do.
bool WritesOneGroup(const Tensor& output, const CompileOptions& options) {
  return output.channels() == kGroupChannels && options.channel_form != ChannelForm::kPadded;
}

// The NPU reads the image as it is. This keeps within what boards have run (hazards H23 to H25), or
// uses the converter as the vendor's runtime does.
Arrangement Packed(const Graph& graph, const Operator& op, const CompileOptions& asked) {
  CompileOptions options = asked;
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  const auto [y, x] = op.kind.Get<Convolution>().window;
  // It needs some padding on the left, which taps of weight 0 can take.
  const int added = x.pad == 0 ? 2 : 0, side = x.kernel + added;
  DeclineUnlessAllowed(options.target, Form::kPackedImage);
  const bool converts = options.target.Allows(Form::kConvertedImage) &&
                        Int8ZeroPoint(input) == -128 && input.channels() == 3;
  const bool clamps =
      ActivationRange(op.kind.Get<Convolution>().activation, output) != RangeOf(output.type);
  DeclineUnless(input.channels() >= 3 && input.channels() <= 4 && y.kernel == x.kernel &&
                    side % 2 == 1 && side <= options.target.chip->limits.packed_kernel &&
                    x.stride <= 2 && y.stride == x.stride && output.width() % 16 == 0 &&
                    output.width() * x.stride == input.width() &&
                    (converts || (Int8ZeroPoint(input) == 0 && !clamps)),
                "it has no packed form");
  if (!WritesOneGroup(output, options)) options.channel_form = ChannelForm::kPadded;
  return {PlanLayer(WidenedLayer(graph, op, added), options, true),
          input.Like(),
          {op.inputs[0], {}, converts},
          true,
          "on the packed image"};
}

// In fp16, and on some chips in int8 too, the NPU takes any padding and any output width, but only
// rows of whole atoms.
Arrangement PackedFreely(const Graph& graph, const Operator& op, const CompileOptions& options) {
  const Tensor& input = graph.tensors[op.inputs[0]];
  const auto [y, x] = op.kind.Get<Convolution>().window;
  if (input.quantised()) DeclineUnlessAllowed(options.target, Form::kPackedImage);
  DeclineUnless(input.width() % GroupChannels(input) == 0 && std::max(y.stride, x.stride) <= 2 &&
                    std::max(y.kernel, x.kernel) <= options.target.chip->limits.packed_kernel,
                "it has no packed form");
  return {PlanConvolution(graph, op, options, {.packed_image = true}),
          input.Like(),
          {op.inputs[0]},
          true,
          "on the packed image"};
}

double HostTime(const Arrangement& one) {
  using enum cost::Layout;
  const Tensor& cube = one.cube;
  const int64_t bytes = one.packed ? cube.elements() * CubeElementBytes(cube)
                                   : cube.batch() * cube.pixels() * Groups(cube) * kAtomBytes;
  const cost::Layout layout = one.packed ? kPackedImage : one.route != nullptr ? kWindows : kCube;
  return cost::LayoutWork(cube, bytes, layout).time() + cost::SyncTime(bytes);
}

}  // namespace

std::optional<std::string> LowerFirstLayer(const Graph& graph, const Operator& op, TensorId source,
                                           const CompileOptions& options, Partition& partition) {
  const auto& conv = op.kind.Get<Convolution>();
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  if (conv.depthwise || conv.groups > 1 || input.rank() != 4 || output.rank() != 4 ||
      input.channels() >= kGroupChannels || conv.window.y.dilation > 1 ||
      conv.window.x.dilation > 1) {
    return std::nullopt;
  }
  double least = HUGE_VAL;
  std::optional<Arrangement> best;
  const auto consider = [&](auto arrange) {
    try {
      Arrangement one = arrange();
      const double time = one.plan->microseconds() + HostTime(one);
      if (time >= least) return;
      least = time;
      best = std::move(one);
    } catch (const Declined&) {
      // The others have other limits.
    }
  };
  consider([&] { return Arrangement{PlanConvolution(graph, op, options), input.Like()}; });
  const bool half = IsFloat(input.type);
  const bool free = half || options.target.chip->habits.packs_images_as_cubes;
  consider([&] { return (free ? PackedFreely : Packed)(graph, op, options); });
  for (const bool rows : {false, true}) {
    if (!half) consider([&] { return Unrolled(graph, op, rows, options); });
  }
  if (!best || best->route == nullptr) return std::nullopt;

  const TensorId cube = partition.Temporary(best->cube);
  best->gathering.source = source;
  partition.Gather(best->gathering, cube, best->packed);
  partition.Add(std::move(best->plan), {cube}, op.output());
  partition.cubes[op.output()].overruns |=
      best->packed && !half && Groups(output) % 2 == 1 && !WritesOneGroup(output, options);
  return best->route;
}

}  // namespace rocket::npu
