// SPDX-License-Identifier: MIT
// How the NPU stores a feature map: in planes ("groups") of 16-byte atoms, each atom holding some
// channels of one pixel. An eight-bit tensor is held as int8, and a float32 one as fp16.
#pragma once

#include "userspace/base/ranges.h"
#include "userspace/ir/graph.h"

namespace rocket {

inline constexpr int kAtomBytes = 16;
inline constexpr int kGroupChannels = 16;  // An atom has this many of int8.
// An operator that works in cubes has at most this many inputs, since a Session holds a view of
// each on its stack.
inline constexpr size_t kMaxInputsInCubes = 64;

// Returns what to subtract from a stored value or zero point of an eight-bit type to get the NPU's
// int8.
constexpr int Int8Shift(DataType type) { return type == DataType::kUint8 ? 128 : 0; }

inline int Int8ZeroPoint(const Tensor& tensor, int channel = 0) {
  return tensor.quantization.zero_point(channel) - Int8Shift(tensor.type);
}

// Returns how many bytes one of the tensor's elements takes in its cube.
inline int CubeElementBytes(const Tensor& tensor) { return IsFloat(tensor.type) ? 2 : 1; }
inline int GroupChannels(const Tensor& tensor) { return kAtomBytes / CubeElementBytes(tensor); }

// Returns how many groups hold the tensor's channels.
inline int64_t Groups(const Tensor& tensor) {
  return DivideUp(tensor.channels(), GroupChannels(tensor));
}

// Tells whether the same element in their cubes means the same value.
inline bool SameInCube(const Tensor& a, const Tensor& b) {
  return a.quantization.scale() == b.quantization.scale() && Int8ZeroPoint(a) == Int8ZeroPoint(b);
}

// Tells whether `op` can work on the cubes of its eight-bit tensors as they lie: a pixel at a time,
// or if it does the same to each channel, a group at a time.
bool WorksInCubes(std::span<const Tensor> tensors, const Operator& op);
bool WorksOnPixels(std::span<const Tensor> tensors, const Operator& op);

// For an operator that works a group at a time, this returns what it does to one group of one
// image. The tensors are its inputs, then its output.
Graph GroupGraph(std::span<const Tensor> tensors, const Operator& op);

struct CubeLayout {
  int64_t groups;        // Each image of the batch has this many.
  int64_t group_stride;  // This counts atoms, and is at least the plane's pixels.
  // A packed image has one group instead, in which pixels of up to four channels follow one
  // another.
  bool interleaved = false;

  int64_t Offset(int image, int64_t group, int64_t pixel = 0) const {
    return ((image * groups + group) * group_stride + pixel) * kAtomBytes;
  }
  int64_t Size(int batch) const { return Offset(batch, 0); }
  // Returns the bytes up to the end of the last group that holds a channel of `tensor`.
  int64_t Extent(const Tensor& tensor) const { return Offset(tensor.batch() - 1, Groups(tensor)); }
  // Returns how many bytes of one group of one image hold `tensor`.
  int64_t PlaneBytes(const Tensor& tensor) const {
    return tensor.pixels() *
           (interleaved ? tensor.channels() * CubeElementBytes(tensor) : kAtomBytes);
  }
  // Returns all the bytes that hold `tensor`.
  Ranges RangesOf(const Tensor& tensor) const;
};

}  // namespace rocket
