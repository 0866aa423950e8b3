// SPDX-License-Identifier: MIT
// The output is cut into cells, as large as the Pad's steps. All the pixels of a cell read the same
// input pixels, so they are the channels of one smaller convolution.
#include "userspace/cpu/transposed.h"

#include "userspace/cpu/window_finder.h"

namespace rocket::cpu {
namespace {

// The cells along one axis.
struct Cells {
  Cells(const WindowAxis& axis, int64_t before, int step, int outputs)
      : size(step), skipped(((-axis.pad - before - 1) % step + step) % step) {
    count = DivideUp(outputs + skipped, size);
    window = {static_cast<int>(DivideUp(axis.kernel, size)), size, size,
              axis.pad + skipped - (size - 1)};
  }
  // Returns the original kernel's tap for a pixel of the cell. It may lie beyond that kernel.
  int Tap(int pixel, int tap) const { return size - 1 - pixel + tap * size; }

  int size;
  int skipped;  // So many pixels of the first cell lie before the output.
  int count;
  WindowAxis window;
};

bool SpreadsPixels(const Operator* op, const Convolution& conv, const Operands& operands) {
  const Pad* const pad = op == nullptr ? nullptr : op->As<Pad>();
  if (pad == nullptr || op->output() != operands.inputs[0] || op->inputs.size() > 1 ||
      pad->value != 0 || operands.in().rank() != 4 || conv.groups > 1)
    return false;
  const auto suits = [](const WindowAxis& axis, int step) {
    return axis.stride == 1 && axis.dilation == 1 && step <= axis.kernel;
  };
  return suits(conv.window.y, pad->step[1]) && suits(conv.window.x, pad->step[2]) &&
         pad->step[1] * pad->step[2] > 1;
}

// Returns the weights of the cells' convolution. A tap beyond the original kernel is 0.
Bytes CellWeights(const Tensor& weights, const Cells& y, const Cells& x) {
  const int outputs = weights.batch(), taps = y.window.kernel * x.window.kernel;
  const size_t tap_bytes = weights.channels() * sizeof(float);
  Bytes result(tap_bytes * taps * outputs * y.size * x.size);
  for (size_t i = 0; i < result.size() / tap_bytes; ++i) {
    const size_t tap = i % taps, channel = i / taps % outputs, pixel = i / taps / outputs;
    const int ky = y.Tap(pixel / x.size, tap / x.window.kernel);
    const int kx = x.Tap(pixel % x.size, tap % x.window.kernel);
    if (ky >= weights.height() || kx >= weights.width()) continue;
    const size_t source = (channel * weights.height() + ky) * weights.width() + kx;
    std::memcpy(&result[i * tap_bytes], &weights.data[source * tap_bytes], tap_bytes);
  }
  return result;
}

// Puts each pixel of each cell in its place.
void Unfold(const float* cells, const Cells& y, const Cells& x, const Operands& operands) {
  const Tensor& out = operands.out();
  const int64_t height = out.height(), run = x.size * out.channels();
  const int64_t length = out.width() * out.channels(), cell = y.size * run;
  ParallelFor(out.batch() * height, length, [&](Share share) {
    for (size_t row = share.first; row < share.end; ++row) {
      const int64_t down = row % height + y.skipped;
      const float* from =
          cells + (row / height * y.count + down / y.size) * x.count * cell + down % y.size * run;
      float* const to = operands.Output() + row * length;
      for (int64_t at = -x.skipped * out.channels(); at < length; at += run, from += cell) {
        for (int64_t i = std::max<int64_t>(-at, 0); i < std::min(run, length - at); ++i)
          to[at + i] = from[i];
      }
    }
  });
}

}  // namespace

bool ConvolveTransposed(const Convolution& conv, const Operands& operands, const float* biases,
                        simd::Clamp clamp) {
  if (!SpreadsPixels(operands.before, conv, operands)) return false;
  const Pad& pad = *operands.before->As<Pad>();
  const Tensor &in = operands.in(), &out = operands.out(),
               &weights = operands.tensors[conv.weights];
  const Cells y(conv.window.y, pad.before[1], pad.step[1], out.height());
  const Cells x(conv.window.x, pad.before[2], pad.step[2], out.width());
  // A weight of 0 that fills a kernel up must not meet an infinity.
  const bool filled = weights.height() % y.size != 0 || weights.width() % x.size != 0;
  if (filled && !std::isfinite(Simd().fold_row(simd::Fold::kSum, operands.Input(), in.elements())))
    return false;

  const size_t channels = out.channels(), columns = channels * y.size * x.size;
  const Tensor tensors[] = {{"", in.type, in.shape},
                            {"", in.type, {out.batch(), y.count, x.count, 1}}};
  const TensorId input[] = {0}, output[] = {1};
  const WindowFinder<float> finder({.window = {y.window, x.window}}, {tensors, input, output},
                                   operands.Input());
  const auto pack = [&] {
    return PackFloats(CellWeights(weights, y, x).data(), finder.WeightsShape(1, columns));
  };
  // No other recipe starts with -1.
  std::vector<int64_t> recipe{-1, y.size, x.size};
  recipe.insert(recipe.end(), weights.shape.begin(), weights.shape.end());
  const auto panels = operands.packed != nullptr ? operands.packed->Get(weights.data, recipe, pack)
                                                 : std::make_shared<const Panels>(pack());
  std::vector<float> cell_biases(columns);
  for (size_t i = 0; i < columns; ++i) cell_biases[i] = biases[i % channels];
  const Scratch<float> cells(tensors[1].elements() * columns);
  Multiply(finder.Times(*panels), cell_biases.data(), clamp, cells.get());
  Unfold(cells.get(), y, x, operands);
  return true;
}

}  // namespace rocket::cpu
