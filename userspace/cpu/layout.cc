// SPDX-License-Identifier: MIT
#include "userspace/cpu/layout.h"

#include <algorithm>

#include "userspace/cpu/operators.h"

namespace rocket::cpu {
namespace {

// Calls `visit(offset in the cube, offset in the tensor, live lanes)` for each atom.
template <typename Visit>
void ForEachAtom(const Tensor& tensor, const CubeLayout& layout, Visit visit) {
  const int64_t pixels = tensor.pixels();
  const int channels = tensor.channels();
  for (int image = 0; image < tensor.batch(); ++image) {
    for (int first = 0; first < channels; first += kGroupChannels) {
      const int lanes = std::min(kGroupChannels, channels - first);
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        visit(layout.interleaved ? layout.Offset(image, 0) + pixel * channels
                                 : layout.Offset(image, first / kGroupChannels, pixel),
              (image * pixels + pixel) * channels + first, lanes);
      }
    }
  }
}

}  // namespace

void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, ByteSpan cube) {
  const uint8_t shift = Int8Shift(tensor.type);
  const uint8_t zero_point = Int8ZeroPoint(tensor);
  ForEachAtom(tensor, layout, [&](int64_t atom, int64_t source, int lanes) {
    if (!layout.interleaved) std::fill_n(&cube[atom], kAtomBytes, zero_point);
    for (int lane = 0; lane < lanes; ++lane) cube[atom + lane] = nhwc[source + lane] - shift;
  });
}

void Unpack(const Tensor& tensor, ByteView cube, const CubeLayout& layout, ByteSpan nhwc) {
  const uint8_t shift = Int8Shift(tensor.type);
  ForEachAtom(tensor, layout, [&](int64_t atom, int64_t target, int lanes) {
    for (int lane = 0; lane < lanes; ++lane) nhwc[target + lane] = cube[atom + lane] + shift;
  });
}

void RunInCubes(std::span<const Tensor> tensors, const Operator& op,
                std::span<const CubeInput> inputs, ByteSpan output, const CubeLayout& layout) {
  const Graph plane = GroupGraph(tensors, op);
  const Tensor& out = tensors[op.output];
  std::vector<ByteView> data(inputs.size());
  for (int image = 0; image < out.batch(); ++image) {
    for (int group = 0; group < Groups(out); ++group) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        data[i] = inputs[i].bytes.subspan(inputs[i].layout.Offset(image, group),
                                          plane.tensors[i].bytes());
      }
      Run(plane.tensors, plane.operators[0], data,
          output.subspan(layout.Offset(image, group), plane.tensors.back().bytes()));
    }
  }
}

}  // namespace rocket::cpu
