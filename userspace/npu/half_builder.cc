// SPDX-License-Identifier: MIT
#include "userspace/npu/half_builder.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "userspace/npu/benefit.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"

namespace rocket::npu {

TensorId HalfBuilder::Widened(TensorId input, double scale) {
  const Tensor in = nodes_.At(input);
  const TensorId output = nodes_.Temporary({in.name, DataType::kFloat32, in.shape});
  Widen(input, scale, output);
  return output;
}

void HalfBuilder::Widen(TensorId input, double scale, TensorId output) {
  partition_.Add(PlanWidening(nodes_.At(input), scale, target_), {input}, output);
}

void HalfBuilder::Narrow(TensorId input, double scale, TensorId output) {
  DeclineUnless(scale > 0x1p-14 && scale < 0x1p15, "its scale does not suit fp16");
  const Tensor out = nodes_.At(output), in{out.name, DataType::kFloat32, out.shape};
  const Affine steps = UniformAffine(in, scale, Int8ZeroPoint(out));
  nodes_.Convolve(AffineLayer(in, out, steps, Activation::kNone), input, output);
}

std::string HalfBuilder::Apply(const HalfStage& stage, TensorId input, TensorId output) {
  const Tensor out = nodes_.At(output);
  const Graph copy = AffineLayer(out, out, UniformAffine(out, 1), Activation::kNone);
  NpuOperatorPtr plan = nodes_.Plan(copy, copy.operators[0], {});
  DeclineUnless(plan->FuseStage(stage), "it does not fit one job");
  partition_.Add(std::move(plan), {input}, output);
  return stage.table ? "through a lookup table" : "as a depthwise convolution";
}

std::string HalfBuilder::Combine(const Binary& binary, TensorId first, TensorId second,
                                 TensorId output) {
  const Tensor out = nodes_.At(output);
  if (OperandOf(nodes_.At(first), out) != Operand::kWhole) std::swap(first, second);
  const Operand kind = OperandOf(nodes_.At(second), out);
  if (kind == Operand::kPerChannel) second = nodes_.WithStride(second, 1);
  if (kind == Operand::kPerPixel) {
    const TensorId lone = std::exchange(second, nodes_.Temporary(out));
    Tensor source = out;
    source.shape.back() = 1;
    nodes_.Convolve(SelectingLayer(source, out, std::vector<int>(out.channels())), lone, second);
  }
  partition_.Add(
      PlanHalfArithmetic(binary, kind == Operand::kPerChannel, out, out.pixels(), target_),
      {first, second}, output);
  return "on the DPU";
}

std::string HalfBuilder::SumPlanes(TensorId input, double factor, Activation activation,
                                   TensorId output) {
  const int most = target_.chip->limits.stride;
  Tensor plane = nodes_.At(input);
  if (plane.height() == 1) plane.shape = {plane.batch(), plane.width(), 1, plane.channels()};
  for (int steps = 1;; ++steps) {
    // Very long rows are shortened before several of them must fit the convolution buffer.
    const int rows = plane.width() > 512 ? 1 : std::min(plane.height(), most);
    const int columns = std::min(plane.width(), most);
    Tensor sums = plane;
    sums.shape = {plane.batch(), static_cast<int>(DivideUp(plane.height(), rows)),
                  static_cast<int>(DivideUp(plane.width(), columns)), plane.channels()};
    const bool last = sums.pixels() == 1;
    // A power of two is exact, and keeps the partial sums within the range of their terms.
    const double weight = last ? factor : 1.0 / std::bit_ceil(unsigned(rows * columns));
    factor /= weight;
    const TensorId next = nodes_.Temporary(sums);
    nodes_.Convolve(BoxLayer(plane, sums, {{rows, rows}, {columns, columns}}, weight,
                             last ? activation : Activation::kNone),
                    input, next);
    if (last) {
      nodes_.View(next, output);
      return steps == 1 ? "as a depthwise convolution" : "as depthwise convolutions in turn";
    }
    input = next;
    plane = sums;
  }
}

void HalfBuilder::Filter(const Taps& y, const Taps& x, TensorId input, TensorId output) {
  std::vector<double> weights;
  weights.reserve(y.weights.size() * x.weights.size());
  for (const double down : y.weights) {
    for (const double across : x.weights) weights.push_back(down * across);
  }
  nodes_.Convolve(KernelLayer(nodes_.At(input), nodes_.At(output), {y.axis, x.axis}, weights),
                  input, output, {.spread_y = y.spread, .spread_x = x.spread});
}

// The NPU pads with zeros. So each result is then divided by the weights that met the input.
void HalfBuilder::FilterInside(const Taps& y, const Taps& x, Activation activation, TensorId input,
                               TensorId output) {
  const Tensor in = nodes_.At(input), out = nodes_.At(output);
  const auto inside = [](const Taps& taps, int inputs, int outputs) {
    std::vector<double> sums(outputs);
    for (int i = 0; i < outputs; ++i) {
      for (int tap = 0; tap < taps.axis.kernel; ++tap) {
        const int at = i * taps.axis.stride - taps.axis.pad + tap;
        if (at >= 0 && at % taps.spread == 0 && at / taps.spread < inputs)
          sums[i] += taps.weights[tap];
      }
    }
    return sums;
  };
  const TensorId filtered = nodes_.Temporary(out);
  Filter(y, x, input, filtered);
  const std::vector<double> columns = inside(x, in.width(), out.width());
  std::vector<float> factors;
  factors.reserve(out.pixels());
  for (const double down : inside(y, in.height(), out.height())) {
    for (const double across : columns) factors.push_back(1 / (down * across));
  }
  partition_.Add(PlanPixelScaling(std::move(factors), activation, out, target_), {filtered},
                 output);
}

std::string HalfBuilder::Average(const AveragePool& pool, TensorId input, TensorId output) {
  const Tensor in = nodes_.At(input), out = nodes_.At(output);
  const auto& [y, x] = pool.window;
  const double share = 1.0 / y.kernel / x.kernel;
  const bool padded = IsPadded(pool.window, in, out);
  if (!padded && y.kernel == in.height() && x.kernel == in.width())
    return SumPlanes(input, share, pool.activation, output);
  const int most = target_.chip->limits.kernel;
  DeclineUnless(std::max(y.kernel, x.kernel) <= most, "a window side of {} is over the NPU's {}",
                std::max(y.kernel, x.kernel), most);
  if (!padded || pool.counts_padding) {
    nodes_.Convolve(BoxLayer(in, out, pool.window, share, pool.activation), input, output);
    return "as a depthwise convolution";
  }
  const auto even = [](const WindowAxis& axis) {
    return Taps{axis, std::vector(axis.kernel, 1.0 / std::bit_ceil(unsigned(axis.kernel)))};
  };
  FilterInside(even(y), even(x), pool.activation, input, output);
  return "as a depthwise convolution, and a product that corrects its edges";
}

std::string HalfBuilder::Interpolate(const Resize& resize, TensorId input, TensorId output) {
  const Tensor in = nodes_.At(input), out = nodes_.At(output);
  // An input pixel's weight falls evenly, to 0 at the distance of the next.
  const auto triangle = [](const Resize::Axis& axis, int factor) {
    const double origin = axis.origin * factor;
    Taps taps{{.pad = static_cast<int>(std::ceil(factor - origin)) - 1}, {}, factor};
    const double first = origin + taps.axis.pad;
    for (int tap = 0; first - tap > -factor; ++tap)
      taps.weights.push_back(1 - std::abs(first - tap) / factor);
    taps.axis.kernel = std::ssize(taps.weights);
    return taps;
  };
  FilterInside(triangle(resize.y, out.height() / in.height()),
               triangle(resize.x, out.width() / in.width()), Activation::kNone, input, output);
  return "as a transposed depthwise convolution, and a product that corrects its edges";
}

std::string HalfBuilder::Crop(const Slice& slice, TensorId input, TensorId output) {
  const auto last_tap = [&](int axis) {
    DeclineUnless(slice.begin[axis] < 4, "it starts too far from the edge");
    Taps taps{{slice.begin[axis] + 1, slice.step[axis]}, std::vector<double>(slice.begin[axis])};
    taps.weights.push_back(1);
    return taps;
  };
  Filter(last_tap(1), last_tap(2), input, output);
  return "as a depthwise convolution";
}

std::string HalfBuilder::Extend(const Pad& pad, TensorId input, TensorId output) {
  const Tensor in = nodes_.At(input), out = nodes_.At(output);
  DeclineUnless(pad.step == Shape(4, 1), "the NPU has no such transposed convolution");
  if (in.channels() != out.channels()) {
    std::vector<int> sources(out.channels(), -1);
    std::iota(&sources[pad.before[3]], &sources[pad.before[3]] + in.channels(), 0);
    nodes_.Convolve(SelectingLayer(in, out, sources), input, output);
    return "as a 1x1 convolution that picks channels";
  }
  // Each window must reach the input, so it spans all the padding, and has one tap that is not 0.
  const auto one_tap = [&](int axis) {
    const int added = out.shape[axis] - in.shape[axis];
    DeclineUnless(added <= 6, "it adds too much");
    Taps taps{{added + 1, 1, 1, added}, std::vector<double>(added + 1)};
    taps.weights[added - pad.before[axis]] = 1;
    return taps;
  };
  Filter(one_tap(1), one_tap(2), input, output);
  return "as a depthwise convolution";
}

}  // namespace rocket::npu
