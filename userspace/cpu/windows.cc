// SPDX-License-Identifier: MIT
// Operators in which each channel stays apart: depthwise convolution, pools and resizing.
#include "userspace/cpu/windows.h"

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// Calls `compute(run, index of its first output, index of its first tap)` for runs of pixels that
// cover the output. That must say where the results go.
void SlideWindow(const Window& window, const OpTensors& op, const float* in, simd::Clamp clamp,
                 auto compute) {
  // A long row is cut, so that a 1-D operator can use several threads too.
  constexpr size_t kMaxRun = 256;
  const size_t height = op.in().height(), width = op.in().width(), channels = op.out().channels();
  const size_t rows = op.out().height(), columns = op.out().width();
  struct Stretch {
    size_t column, pixels;
    Taps taps;
  };
  std::vector<Stretch> stretches;
  for (size_t column = 0; column < columns; ++column) {
    const Taps taps(window.x, column, width);
    if (column == 0 || stretches.back().pixels == kMaxRun ||
        taps.first != stretches.back().taps.first || taps.end != stretches.back().taps.end)
      stretches.push_back({column, 0, taps});
    ++stretches.back().pixels;
  }
  const size_t across = stretches.size();
  const double cycles =
      columns * channels * (window.y.kernel * window.x.kernel / 8.0 + 0.5) / across;
  ParallelFor(op.out().batch() * rows * across, cycles, [&](Share share) {
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t row = index / across;
      const auto& [column, pixels, xs] = stretches[index % across];
      const Taps ys(window.y, row % rows, height);
      // A dilated window may have no tap inside.
      const size_t first =
          ys.count() * xs.count() == 0
              ? 0
              : (row / rows * height + ys.Position(ys.first)) * width + xs.Position(xs.first);
      simd::WindowRun run{.in = in + first * channels,
                          .pixels = pixels,
                          .pixel_step = window.x.stride * channels,
                          .channels = channels,
                          .rows = ys.count(),
                          .row_step = window.y.dilation * width * channels,
                          .columns = xs.count(),
                          .column_step = window.x.dilation * channels,
                          .clamp = clamp};
      compute(run, (row * columns + column) * channels, ys.first * window.x.kernel + xs.first);
    }
  });
}

void WeighTaps(simd::WindowRun& run, const Window& window, const float* weights,
               const float* biases, float* out) {
  run.weights = weights;
  run.weight_row_step = window.x.kernel * run.channels;
  run.biases = biases;
  run.out = out;
  Simd().depthwise(run);
}

// Whether the pool takes the mean of each whole plane.
bool IsGlobal(const AveragePool& pool, const Operands& operands) {
  const Window& window = pool.window;
  return operands.in().rank() == 4 && operands.out().pixels() == 1 &&
         pool.activation == Activation::kNone && window.y.kernel == operands.in().height() &&
         window.x.kernel == operands.in().width() && window.y.pad == 0 && window.x.pad == 0;
}

// Says which two of `inputs` runs of `length` values make output `i`.
simd::Blend BlendAt(const Resize::Axis& axis, int i, int inputs, size_t length) {
  const double position = axis.Position(i, inputs), floor = std::floor(position);
  // A share that rounded to 1 would multiply an infinity by 0.
  return {static_cast<size_t>(floor) * length, static_cast<size_t>(std::ceil(position)) * length,
          std::min<float>(position - floor, 0x1.fffffep-1f)};
}

// Each row of the input that is needed is first made as wide as the output.
void ResizeLinearly(const Resize& resize, const Operands& operands) {
  const Tensor &in = operands.in(), &out = operands.out();
  const size_t channels = in.channels(), rows = out.height(), length = out.width() * channels;
  std::vector<simd::Blend> across(out.width());
  for (size_t i = 0; i < across.size(); ++i) across[i] = BlendAt(resize.x, i, in.width(), channels);
  ParallelFor(out.batch() * rows, length, [&](Share share) {
    const Scratch<float> lines(2 * length);
    size_t held[] = {SIZE_MAX, SIZE_MAX};
    // Returns where in `lines` a row is. Neighbouring rows have different places.
    const auto widened = [&](size_t row) {
      if (std::exchange(held[row % 2], row) != row) {
        Simd().blend(operands.Input() + row * in.width() * channels, across.data(), across.size(),
                     channels, lines.get() + row % 2 * length);
      }
      return row % 2 * length;
    };
    for (size_t row = share.first; row < share.end; ++row) {
      const size_t top = row / rows * in.height();
      const simd::Blend down = BlendAt(resize.y, row % rows, in.height(), 1);
      const simd::Blend blend{widened(top + down.first), widened(top + down.second), down.share};
      Simd().blend(lines.get(), &blend, 1, length, operands.Output() + row * length);
    }
  });
}

}  // namespace

void ConvolveDepthwise(const Window& window, const OpTensors& op, const float* in,
                       const float* weights, const float* biases, simd::Clamp clamp, float* out) {
  SlideWindow(window, op, in, clamp, [&](simd::WindowRun& run, size_t first, size_t tap) {
    WeighTaps(run, window, weights + tap * run.channels, biases, out + first);
  });
}

void ConvolveDepthwise(const Window& window, const OpTensors& op, const float* in,
                       const float* weights, const SumScaler& scaler) {
  const std::vector<float> no_biases(op.out().channels());
  SlideWindow(window, op, in, {}, [&](simd::WindowRun& run, size_t first, size_t tap) {
    const size_t count = run.pixels * run.channels;
    const Scratch<float> sums(count);
    const Scratch<int32_t> integers(count);
    WeighTaps(run, window, weights + tap * run.channels, no_biases.data(), sums.get());
    Simd().truncate(sums.get(), count, integers.get());
    for (size_t at = 0; at < count; at += run.channels)
      scaler.Store(&integers[at], run.channels, 0, first + at);
  });
}

bool Compute(const AveragePool& pool, const Operands& operands) {
  if (IsGlobal(pool, operands)) return Compute(Reduce{Reduce::Function::kMean, {1, 2}}, operands);
  const size_t area = pool.window.y.kernel * pool.window.x.kernel;
  return InFloats(operands, ScalingWith(pool.activation), [&](const Operands& floats) {
    SlideWindow(pool.window, floats, floats.Input(), ClampOf(pool.activation),
                [&](simd::WindowRun& run, size_t first, size_t /*tap*/) {
                  run.out = floats.Output() + first;
                  run.divisor = pool.counts_padding ? area : run.rows * run.columns;
                  Simd().average_pool(run);
                });
  });
}

bool Compute(const MaxPool& pool, const Operands& operands) {
  return InFloats(operands, ScalingWith(pool.activation), [&](const Operands& floats) {
    SlideWindow(pool.window, floats, floats.Input(), ClampOf(pool.activation),
                [&](simd::WindowRun& run, size_t first, size_t /*tap*/) {
                  run.out = floats.Output() + first;
                  Simd().max_pool(run);
                });
  });
}

bool Compute(const Resize& resize, const Operands& operands) {
  if (!resize.linear) return ResizeToNearest(resize, operands), true;
  return InFloats(operands, Scaling::kProportional,
                  [&](const Operands& floats) { ResizeLinearly(resize, floats); });
}

}  // namespace rocket::cpu
