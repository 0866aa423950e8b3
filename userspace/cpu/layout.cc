// SPDX-License-Identifier: MIT
#include "userspace/cpu/layout.h"

#include <algorithm>

#include "userspace/cpu/operators.h"

namespace rocket::cpu {
namespace {

// Calls `visit(atom, offset in the tensor, live lanes)` for each atom.
template <typename View, typename Visit>
void ForEachAtom(const Tensor& tensor, const CubeLayout& layout, const View& cube, Visit visit) {
  const int64_t pixels = tensor.pixels();
  const int channels = tensor.channels(), pitch = layout.interleaved ? channels : kAtomBytes;
  for (int image = 0; image < tensor.batch(); ++image) {
    for (int first = 0; first < channels; first += kGroupChannels) {
      const int lanes = std::min(kGroupChannels, channels - first);
      const auto plane =
          cube.At(layout.Offset(image, first / kGroupChannels), layout.PlaneBytes(tensor));
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        visit(&plane[pixel * pitch], (image * pixels + pixel) * channels + first, lanes);
      }
    }
  }
}

// A few pixels at a time, so that their rows stay in the cache.
void RunOnPixels(std::span<const Tensor> tensors, const Operator& op, const CubeInput& input,
                 const WriteView& output, const CubeLayout& layout) {
  constexpr int64_t kPixels = 64;
  const Tensor& out = tensors[op.output];
  Tensor rows[] = {tensors[op.inputs[0]].Like(), out.Like()};
  Operator on_rows{op.kind, {0}, 1};
  if (auto* softmax = std::get_if<Softmax>(&on_rows.kind)) softmax->axis = -1;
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

void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, const WriteView& cube) {
  const uint8_t shift = Int8Shift(tensor.type);
  const uint8_t zero_point = Int8ZeroPoint(tensor);
  ForEachAtom(tensor, layout, cube, [&](uint8_t* atom, int64_t source, int lanes) {
    if (!layout.interleaved) std::fill_n(atom, kAtomBytes, zero_point);
    for (int lane = 0; lane < lanes; ++lane) atom[lane] = nhwc[source + lane] - shift;
  });
}

void Unpack(const Tensor& tensor, const ReadView& cube, const CubeLayout& layout, ByteSpan nhwc) {
  const uint8_t shift = Int8Shift(tensor.type);
  ForEachAtom(tensor, layout, cube, [&](const uint8_t* atom, int64_t target, int lanes) {
    for (int lane = 0; lane < lanes; ++lane) nhwc[target + lane] = atom[lane] + shift;
  });
}

void RunInCubes(std::span<const Tensor> tensors, const Operator& op,
                std::span<const CubeInput> inputs, const WriteView& output,
                const CubeLayout& layout) {
  if (WorksOnPixels(tensors, op)) return RunOnPixels(tensors, op, inputs[0], output, layout);
  const Graph plane = GroupGraph(tensors, op);
  const Tensor& out = tensors[op.output];
  std::vector<ByteView> data(inputs.size());
  for (int image = 0; image < out.batch(); ++image) {
    for (int group = 0; group < Groups(out); ++group) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        data[i] =
            inputs[i].bytes.At(inputs[i].layout.Offset(image, group), plane.tensors[i].bytes());
      }
      Run(plane.tensors, plane.operators[0], data,
          output.At(layout.Offset(image, group), plane.tensors.back().bytes()));
    }
  }
}

}  // namespace rocket::cpu
