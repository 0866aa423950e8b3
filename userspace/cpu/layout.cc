// SPDX-License-Identifier: MIT
#include "userspace/cpu/layout.h"

#include <algorithm>
#include <utility>

#include "userspace/cpu/kernels.h"
#include "userspace/cpu/operators.h"
#include "userspace/cpu/threads.h"

namespace rocket::cpu {
namespace {

// Calls `visit(bytes of the cube, offset in the tensor, live lanes, pixels)` for runs of pixels of
// each group. A run's rows stay in the cache from group to group, and threads share a large tensor.
template <typename View, typename Visit>
void ForEachRun(const Tensor& tensor, const CubeLayout& layout, const View& whole, Visit visit) {
  const int64_t channels = tensor.channels(), pixels = tensor.pixels();
  const int64_t step = layout.interleaved ? channels : kAtomBytes;
  const int64_t most = std::max<int64_t>((64 << 10) / std::max<int64_t>(channels, 1), 64);
  const int64_t runs = DivideUp(pixels, most);
  const double cycles =
      0.45 * pixels * RoundUp(channels, std::max<int64_t>(step, 1)) / std::max<int64_t>(runs, 1);
  ParallelFor(tensor.batch() * runs, cycles, [&](Share share) {
    const View cube = whole;  // A view is for one thread.
    for (size_t index = share.first; index < share.end; ++index) {
      const int64_t image = index / runs, pixel = index % runs * most;
      const int64_t count = std::min(most, pixels - pixel);
      for (int64_t first = 0; first < channels; first += kGroupChannels) {
        visit(cube.At(layout.Offset(image, first / kGroupChannels) + pixel * step, count * step),
              (image * pixels + pixel) * channels + first,
              std::min<int64_t>(kGroupChannels, channels - first), count);
      }
    }
  });
}

// Works on a few pixels at a time, so that their rows stay in the cache.
void RunOnPixels(std::span<const Tensor> tensors, const Operator& op, const CubeInput& input,
                 const WriteView& output, const CubeLayout& layout) {
  constexpr int64_t kPixels = 64;
  const Tensor& out = tensors[op.output()];
  Tensor rows[] = {tensors[op.inputs[0]].Like(), out.Like()};
  Operator on_rows{op.kind, {0}, {1}};
  if (auto* softmax = on_rows.kind.As<Softmax>()) softmax->axis = -1;
  Bytes from, to;
  for (int image = 0; image < out.batch(); ++image) {
    for (int64_t first = 0; first < out.pixels(); first += kPixels) {
      for (Tensor& tensor : rows)
        tensor.shape = {static_cast<int>(std::min(kPixels, out.pixels() - first)), out.channels()};
      from.resize(rows[0].bytes());
      to.resize(rows[1].bytes());
      Unpack(rows[0], input.bytes.From(input.layout.Offset(image, 0, first)), input.layout, from);
      Run(rows, on_rows, from, to);
      Pack(rows[1], to, layout, output.From(layout.Offset(image, 0, first)));
    }
  }
}

}  // namespace

void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, const WriteView& cube,
          bool as_unsigned) {
  const uint8_t flip = Int8Shift(tensor.type) ^ (as_unsigned ? 128 : 0);
  ForEachRun(tensor, layout, cube, [&](ByteSpan plane, int64_t first, int lanes, int64_t pixels) {
    if (layout.interleaved) return kKernels.copy(&nhwc[first], plane.data(), plane.size(), flip);
    kKernels.to_atoms(&nhwc[first], tensor.channels(), lanes, plane.data(), pixels, flip,
                      Int8ZeroPoint(tensor));
  });
}

void Unpack(const Tensor& tensor, const ReadView& cube, const CubeLayout& layout, ByteSpan nhwc) {
  const uint8_t flip = Int8Shift(tensor.type);
  ForEachRun(tensor, layout, cube, [&](ByteView plane, int64_t first, int lanes, int64_t pixels) {
    if (layout.interleaved) return kKernels.copy(plane.data(), &nhwc[first], plane.size(), flip);
    kKernels.from_atoms(plane.data(), &nhwc[first], tensor.channels(), lanes, pixels, flip);
  });
}

void PackWindows(const Tensor& source, ByteView nhwc, const Window& window, const Tensor& tensor,
                 const CubeLayout& layout, const WriteView& whole) {
  const WindowAxis &y = window.y, &x = window.x;
  const int64_t depth = source.channels(), row_bytes = source.width() * depth,
                width = tensor.width();
  const int64_t channels = tensor.channels(), run = x.kernel * depth, step = x.stride * depth;
  const int64_t line_bytes = (x.pad + source.width() + x.kernel) * depth + kAtomBytes;
  const int64_t height = source.height(), rows = tensor.height();
  const int64_t pitch = y.kernel == 1 ? step : channels + kAtomBytes;
  ParallelFor(tensor.batch() * rows, 0.5 * width * RoundUp(channels, kAtomBytes), [&](Share share) {
    const WriteView cube = whole;  // A view is for one thread.
    // This holds one padded input row and, if the window has several rows, one row of output
    // pixels.
    thread_local Bytes scratch;
    scratch.assign(2 * line_bytes + (y.kernel == 1 ? 0 : width * pitch),
                   Int8ZeroPoint(tensor) + Int8Shift(source.type));
    uint8_t *const line = scratch.data(), *const blank = line + line_bytes,
                   *const pixels = blank + line_bytes;
    for (int64_t row = share.first; std::cmp_less(row, share.end); ++row) {
      const uint8_t* from = nullptr;
      for (int tap = 0; tap < y.kernel; ++tap) {
        const int64_t at = row % rows * y.stride - y.pad + tap;
        from = at >= 0 && at < height ? line : blank;
        if (from == line)
          std::memcpy(line + x.pad * depth, &nhwc[(row / rows * height + at) * row_bytes],
                      row_bytes);
        // A copy may run past its end, because the window's next row overwrites those bytes.
        for (int64_t part = 0; y.kernel > 1 && part < run; part += kAtomBytes) {
          for (int64_t i = 0; i < width; ++i)
            std::memcpy(pixels + i * pitch + tap * run + part, from + i * step + part, kAtomBytes);
        }
      }
      for (int64_t first = 0; first < channels; first += kGroupChannels) {
        const ByteSpan atoms =
            cube.At(layout.Offset(row / rows, first / kGroupChannels, row % rows * width),
                    width * kAtomBytes);
        kKernels.to_atoms((y.kernel == 1 ? from : pixels) + first, pitch,
                          std::min<int64_t>(kGroupChannels, channels - first), atoms.data(), width,
                          Int8Shift(source.type), Int8ZeroPoint(tensor));
      }
    }
  });
}

void RunInCubes(std::span<const Tensor> tensors, const Operator& op,
                std::span<const CubeInput> inputs, const WriteView& output,
                const CubeLayout& layout) {
  if (WorksOnPixels(tensors, op)) return RunOnPixels(tensors, op, inputs[0], output, layout);
  const Graph plane = GroupGraph(tensors, op);
  const Tensor& out = tensors[op.output()];
  std::vector<ByteView> data(inputs.size());
  for (int image = 0; image < out.batch(); ++image) {
    for (int group = 0; group < Groups(out); ++group) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        data[i] =
            inputs[i].bytes.At(inputs[i].layout.Offset(image, group), plane.tensors[i].bytes());
      }
      const ByteSpan result = output.At(layout.Offset(image, group), plane.tensors.back().bytes());
      Run(plane.tensors, plane.operators[0], data, {&result, 1});
    }
  }
}

}  // namespace rocket::cpu
