// SPDX-License-Identifier: MIT
// A case for each Form that float networks use, and for those that they have brought to int8.
#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/float_network.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/segments.h"

namespace rocket::selftest {
namespace {

struct HalfCase {
  const char* name;
  const char* description;
  Form form;
  // Builds the network on an input of 1x12x10x40.
  TensorId (*build)(FloatNetwork& net, TensorId x);
};

TensorId HalfLayer(FloatNetwork& net, TensorId x, Activation activation = Activation::kNone) {
  return net.Convolve(x, {.channels = 40, .window = SquareWindow(3), .activation = activation});
}

TensorId HalfDepthwise(FloatNetwork& net, TensorId x) {
  return net.Convolve(x, {.channels = 40, .window = SquareWindow(3), .depthwise = true});
}

// The layer's result has two readers, so that the function is not fused into it.
template <Binary::Function kFunction>
TensorId OfLayerAndInput(FloatNetwork& net, TensorId x) {
  const TensorId y = HalfLayer(net, x);
  return HalfLayer(net, net.Map(Concatenate{3}, {y, net.Map(Binary{kFunction}, {y, x})}));
}

template <int kChannels>
TensorId HalfImageLayer(FloatNetwork& net, TensorId /*x*/) {
  return net.Convolve(net.Input({1, 32, 64, kChannels}), {32, SquareWindow(3, 2)});
}

// The first layer has a slope for each channel, and the second has one for all.
template <bool kDepthwise>
TensorId HalfLayersWithSlopes(FloatNetwork& net, TensorId x) {
  for (const int slopes : {40, 1}) {
    x = kDepthwise ? HalfDepthwise(net, x) : HalfLayer(net, x);
    x = net.Map(Binary{Binary::Function::kPrelu}, {x, net.Constant({slopes}, -1, 1)});
  }
  return x;
}

// The first add is fused into a layer, and the second is not.
template <Activation kActivation>
TensorId ClampedAdds(FloatNetwork& net, TensorId x) {
  const Binary add{Binary::Function::kAdd, kActivation};
  const TensorId y = HalfLayer(net, x);
  return net.Map(add, {y, net.Map(add, {HalfLayer(net, y), y})});
}

template <Binary::Function kFunction>
TensorId OfLayerAndMeans(FloatNetwork& net, TensorId x) {
  const TensorId y = HalfLayer(net, x);
  const TensorId means = net.Map(Reduce{Reduce::Function::kMean, {1, 2}}, {y});
  return net.Map(Binary{kFunction}, {y, net.Convolve(means, {40})});
}

constexpr HalfCase kHalfCases[] = {
    {"convolution", "Two linked convolutions in fp16 are right.", Form::kFp16Convolution,
     [](FloatNetwork& net, TensorId x) {
       return net.Convolve(net.Convolve(x, {.channels = 72}), {24, SquareWindow(3, 2)});
     }},
    {"depthwise", "So is a depthwise one.", Form::kFp16Depthwise, HalfDepthwise},
    {"packed-image", "So is a first layer that reads its image as it lies.", Form::kFp16PackedImage,
     HalfImageLayer<3>},
    {"packed-image.four-channels", "The image may have four channels.", Form::kFp16PackedImage,
     HalfImageLayer<4>},
    {"clamps", "The DPU clamps fp16 results.", Form::kFp16Clamps,
     [](FloatNetwork& net, TensorId x) {
       return net.Map(Unary{Unary::Function::kClip, 0, 1}, {HalfLayer(net, x)});
     }},
    {"negative-clamp", "It clamps them below 0 too.", Form::kFp16NegativeClamp,
     [](FloatNetwork& net, TensorId x) { return HalfLayer(net, x, Activation::kReluMinus1To1); }},
    {"prelu", "It has a slope for each channel, or one for all.", Form::kFp16Prelu,
     HalfLayersWithSlopes<false>},
    {"prelu.depthwise", "So it has after a depthwise layer.", Form::kFp16Prelu,
     HalfLayersWithSlopes<true>},
    {"table", "It interpolates in its table, and goes on straight beyond it.", Form::kFp16Table,
     [](FloatNetwork& net, TensorId x) {
       const TensorId y = net.Map(Binary{Binary::Function::kMultiply},
                                  {HalfLayer(net, x), net.Constant({1}, 4, 4)});
       return net.Map(Unary{Unary::Function::kHardSwish}, {y});
     }},
    {"fused-add", "It adds a second tensor to a layer's result.", Form::kFp16FusedAdd,
     [](FloatNetwork& net, TensorId x) {
       const TensorId y = HalfLayer(net, x);
       return net.Map(Binary{Binary::Function::kAdd}, {HalfLayer(net, y), y});
     }},
    {"arithmetic.add", "It adds two tensors by itself.", Form::kFp16Arithmetic,
     OfLayerAndInput<Binary::Function::kAdd>},
    {"arithmetic.subtract", "It subtracts them.", Form::kFp16Arithmetic,
     OfLayerAndInput<Binary::Function::kSubtract>},
    {"arithmetic.maximum", "It takes the greater.", Form::kFp16Arithmetic,
     OfLayerAndInput<Binary::Function::kMaximum>},
    {"arithmetic.minimum", "It takes the lesser.", Form::kFp16Arithmetic,
     OfLayerAndInput<Binary::Function::kMinimum>},
    {"arithmetic.norm", "It divides them, in a LayerNorm.", Form::kFp16Arithmetic,
     [](FloatNetwork& net, TensorId x) {
       const Norm norm{true, 1e-5, std::vector<float>(40, 1.5), std::vector<float>(40, 0.25)};
       return HalfLayer(net, net.Map(norm, {HalfLayer(net, x)}));
     }},
    {"multiply", "It multiplies them.", Form::kFp16Multiply,
     OfLayerAndInput<Binary::Function::kMultiply>},
    {"broadcast", "It multiplies by one value for each channel.", Form::kBroadcast,
     OfLayerAndMeans<Binary::Function::kMultiply>},
    {"broadcast.add", "It adds one too.", Form::kBroadcast,
     OfLayerAndMeans<Binary::Function::kAdd>},
    {"clamps.after-add", "It clamps a sum of two tensors.", Form::kFp16Clamps,
     ClampedAdds<Activation::kRelu>},
    {"negative-clamp.after-add", "It clamps one below 0 too.", Form::kFp16NegativeClamp,
     ClampedAdds<Activation::kReluMinus1To1>},
    {"pooling", "The PPU takes maxima of fp16.", Form::kFp16Pooling,
     [](FloatNetwork& net, TensorId x) {
       return net.Pool(MaxPool{SquareWindow(3, 2)}, HalfLayer(net, x), Padding::kSame);
     }},
    {"nearest-resize", "The DPU repeats pixels, and the next layer is unharmed.",
     Form::kNearestResize,
     [](FloatNetwork& net, TensorId x) {
       for (const int factor : {2, 4})
         x = net.Enlarge(net.Convolve(x, {16}), factor, factor, false);
       return net.Convolve(x, {8});
     }},
    {"transposed", "The CNA spreads its input out.", Form::kTransposedConvolution,
     [](FloatNetwork& net, TensorId x) { return net.Spread(net.Spread(x, 16, 2, 2), 8, 5, 4); }},
};

struct Int8Case {
  const char* name;
  const char* description;
  Form form;
  Graph (*build)();
};

template <typename Kind>
Graph Int8Move(const Kind& kind, const Shape& from, const Shape& to) {
  BranchingNetwork net(1, DataType::kInt8);
  return net.Finish(
      {net.Convolve(net.Move(kind, net.Convolve(net.Input(from), {from[3]}), to), {})});
}

Graph Int8Enlargement(bool linear) {
  const Resize::Axis axis{linear ? -0.25 : 0, 0.5};
  return Int8Move(Resize{linear, axis, axis}, {1, 6, 5, 40}, {1, 12, 10, 40});
}

Graph Int8Gating(Binary::Function function) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 12, 10, 48});
  return net.Finish({net.Map(Binary{function}, {x, net.Input({1, 1, 1, 48})})});
}

constexpr Int8Case kInt8Cases[] = {
    {"sliced-pool", "A pool of long rows is done in slices.", Form::kSlicedPool,
     [] {
       return Int8Move(MaxPool{SquareWindow(3, 2)}, {1, 7, 201, 32}, {1, 3, 100, 32});
     }},
    {"broadcast", "The DPU multiplies int8 by one value for each channel.", Form::kBroadcast,
     [] { return Int8Gating(Binary::Function::kMultiply); }},
    {"broadcast-add", "It adds one too.", Form::kBroadcast,
     [] { return Int8Gating(Binary::Function::kAdd); }},
    {"nearest-resize", "The DPU repeats pixels of int8.", Form::kNearestResize,
     [] { return Int8Enlargement(false); }},
    {"through-fp16", "An operator of int8 runs in fp16, between two conversions.",
     Form::kInt8ToFp16, [] { return Int8Enlargement(true); }},
};

const CompileOptions kHalfCaseOptions{.reuse_memory = true, .least_float_work = 1};

Graph BuildHalves(const HalfCase& one) {
  FloatNetwork net(1);
  return net.Finish({one.build(net, net.Input({1, 12, 10, 40}))});
}

Program CompileWithForm(Context& context, const Graph& graph, Form form,
                        const CompileOptions& options) {
  Program program = CompileFor(context, graph, options);
  context.Check(FormsOf(program).Has(form), "invalid case: no task has the form");
  return program;
}

void CheckHalves(Context& context, const HalfCase& one, int core) {
  // Each of a few roundings is worth at most 2^-11 of a value.
  constexpr double kTolerance = 0x1p-8;
  const Graph graph = BuildHalves(one);
  const Program program = CompileWithForm(context, graph, one.form, kHalfCaseOptions);
  context.Check(std::ranges::all_of(program.placements, &Placement::half),
                "invalid case: an operator does not run in fp16");
  PoisonedDevice device(context.device(), 1);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  const Bytes actual = Session(device, program, core).Run(inputs)[0];
  const Bytes expected = RunGraph(graph, views, reference::Evaluate)[0];
  double error = 0, peak = 0;
  for (size_t at = 0; at < actual.size(); at += sizeof(float)) {
    error = Maximum(error, std::abs(Load<float>(actual, at) - Load<float>(expected, at)));
    peak = Maximum(peak, std::abs(Load<float>(expected, at)));
  }
  context.Note(fmt::format("largest error {:.2g}, in values up to {:.2g}", error, peak));
  context.Check(error < kTolerance * peak, "the output is wrong");
}

}  // namespace

std::vector<Graph> HalfGraphs() {
  std::vector<Graph> graphs = Transformed(kHalfCases, BuildHalves);
  for (const Int8Case& one : kInt8Cases) graphs.push_back(one.build());
  return graphs;
}

void AddHalves(Cases& cases, int core, const hw::Chip& chip) {
  for (const HalfCase& one : kHalfCases) {
    if (EvidenceOf(chip, one.form) == FormEvidence::kAbsent) continue;
    AddCase(cases, core, fmt::format("fp16.{}", one.name), one.description,
            [&one](Context& context, int on) { CheckHalves(context, one, on); });
  }
  for (const Int8Case& one : kInt8Cases) {
    AddCase(cases, core, fmt::format("int8.{}", one.name), one.description,
            [&one](Context& context, int on) {
              const Graph graph = one.build();
              const Program program = CompileWithForm(context, graph, one.form, {});
              CheckScores(context, ScoreOnCore(context, graph, program, on));
            });
  }
}

}  // namespace rocket::selftest
