// SPDX-License-Identifier: MIT
// How an operator is defined. The other headers of this folder each define a family of operators.
//
// Unless its comment says otherwise, an operator is defined on real values, so each of its tensors
// may have any type and quantisation. When all of its tensors are plain integers it is exact, and
// wraps around as they do.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "userspace/base/error.h"
#include "userspace/ir/ops/activation.h"
#include "userspace/ir/tensor.h"

namespace rocket {

struct Graph;

// The most multiply-accumulates that one operator may take, or elements that its windows may visit.
inline constexpr double kMaxOperatorWork = 0x1p40;

// What other code needs to know about an operator without knowing which one it is.
struct OpTraits {
  const char* name;  // Reports and error messages call it this.
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
  size_t outputs = 1;
  // The output may have any shape that has as many elements as the shape rule's.
  bool fuses_reshape = false;
  // Each output element depends only on the input elements at the same position.
  bool elementwise = false;
  // Each output element is an element of the first input or 0, so both can share a quantisation.
  bool only_moves = false;
  // It reads no more elements than it writes, however large its input is.
  bool reads_part = false;
  // It acts on the stored numbers, so another quantisation of a tensor would change its meaning.
  bool uses_stored_values = false;
  // It ranks its input's elements, so its result says little about the size of their errors.
  bool ranks = false;
  // Its work grows faster than its tensors do, so an importer does not run it on constants.
  bool expensive = false;
  // Its reference can compute elements from an empty input, as a sum of nothing gives 0.
  bool reads_empty = false;
  // It may give other values on each run, so it is never folded, and two runs need not agree.
  bool random = false;
  // Its result jumps at some inputs, as a rounding does, so the last bit of an input can matter.
  bool jumps = false;
};

// The tensors of one operator, and the checks that operators share. A check throws an Error.
struct OpTensors {
  std::span<const Tensor> tensors;
  std::span<const TensorId> inputs;
  std::span<const TensorId> outputs;  // A shape rule must not use these, which may not exist yet.

  const Tensor& in(size_t index = 0) const { return tensors[inputs[index]]; }
  const Tensor& out(size_t index = 0) const { return tensors[outputs[index]]; }
  // Whether all of the inputs and outputs are plain integers.
  bool OfIntegers() const;
  // Whether all of the outputs are empty.
  bool WritesNothing() const;

  // These fail unless the tensor exists, or exists and is a constant.
  const Tensor& Find(TensorId id) const;
  const Tensor& FindConstant(TensorId id) const;

  // These check how many tensors there are, that they exist, and that none has several scales.
  void RequireInputs(const OpTraits& traits) const;
  void RequireOutputs(const OpTraits& traits) const;
  void RequireOutputShapes(const OpTraits& traits, const std::vector<Shape>& shapes) const;
  // These three compare their argument with the first input.
  void RequireAxis(int axis) const;
  void RequireSameRank(const Tensor& tensor) const;
  void RequireOneForEachAxis(const std::vector<int>& list) const;
};

// Requires int8 or uint8, with one scale or with one for each of `channels`.
void RequireQuantised(const Tensor& tensor, size_t channels = 1);
// Requires floats or quantised values.
void RequireReal(const Tensor& tensor);
// Requires int32 or int64.
void RequireIndices(const Tensor& tensor);
void RequireShape(const Tensor& tensor, const Shape& shape);
void RequireWorkInLimit(double work);

// The position of an element, with one index for each axis.
using Coordinates = std::vector<int>;

size_t FlatIndex(const Coordinates& at, const Shape& shape);
// Steps to the next element of `shape`. After the last it is at the first again.
void NextCoordinates(Coordinates& at, const Shape& shape);

// The tensors of one operator with the data of its inputs, and the loops that references share.
struct OpData : OpTensors {
  std::span<const ByteView> data;

  // Names one element of one input.
  struct Source {
    size_t index;
    size_t input = 0;
  };

  double Real(size_t index, size_t input = 0) const {
    return RealAt(in(input), data[input], index);
  }
  WideInteger Wide(size_t index, size_t input = 0) const {
    return WideIntegerAt(in(input).type, data[input], index);
  }
  int64_t Integer(size_t index, size_t input = 0) const {
    return Int64At(in(input).type, data[input], index);
  }
  double Real(Source from) const { return Real(from.index, from.input); }
  int64_t Integer(Source from) const { return Integer(from.index, from.input); }
  // Reads an index into an axis of `size`, of which a negative one counts from the end. It fails if
  // the index lies outside the axis.
  int Index(size_t index, size_t input, int size) const;
  // Finds the element of an input that broadcasting puts at `at`.
  Source Broadcast(size_t input, const Coordinates& at) const;

  // The same operator, with out() and the loops below applying to another of its outputs.
  OpData ForOutput(size_t index) const {
    return {{tensors, inputs, outputs.subspan(index, 1)}, data};
  }

  // Computes the output as Generate() does.
  Bytes Each(auto value) const { return Generate(out(), value); }

  // Like Each(), but `value` takes each of the coordinates of `shape` in turn.
  Bytes EachAt(const Shape& shape, auto value) const {
    Coordinates at(shape.size());
    return Each([&](size_t i) {
      if (i > 0) NextCoordinates(at, shape);
      return value(at);
    });
  }

  // Computes an output whose elements are copies: `source(at)` returns the Source of each.
  template <typename FindSource>
  Bytes Copied(const Shape& shape, FindSource source) const {
    if (OfIntegers())
      return EachAt(shape, [&](const Coordinates& at) { return Integer(source(at)); });
    return EachAt(shape, [&](const Coordinates& at) { return Real(source(at)); });
  }
};

// An OpDef holds all that is true of one operator on any chip. It is a plain struct whose data
// members are the operator's attributes. It must have these members:
//
//   kSavedName        Its name in a saved Program, which never changes.
//   Traits()          Its OpTraits, which may depend on its attributes.
//   Evaluate(OpData)  The reference, which returns Bytes, or a vector of them for several outputs.
//                     It is exact, slow and obvious on purpose.
//
// It has these too, where they apply:
//
//   Attributes(self, f)             Calls `f(saved name, member)` for each attribute. A third
//                                   argument is the format that added the attribute.
//   OutputShapes(OpTensors)         The shape rule, which checks whatever it relies on. An operator
//                                   has none if its output's size is free, as a Reshape's is.
//   Check(OpTensors)                The other checks, which run after the shape rule.
//   MultiplyAccumulates(OpTensors)  How many the operator's definition takes.
//   Subgraphs()                     The graphs among its attributes, which Check() must validate.
//
// The shape rule and the checks must cope with sizes of 0.
template <typename Op>
concept OpDef = requires(const Op& op, const OpData& data) {
  std::string_view(Op::kSavedName);
  OpTraits(op.Traits());
  op.Evaluate(data);
};

// Each family ends with a list of its operators. all.h has the sum of those lists.
template <OpDef... Ops>
struct OpList {
  template <typename... More>
  constexpr OpList<Ops..., More...> operator+(OpList<More...> /*more*/) const {
    return {};
  }
};

// These return NaN if either argument is NaN.
inline double Maximum(double x, double y) { return x > y || std::isnan(x) ? x : y; }
inline double Minimum(double x, double y) { return x < y || std::isnan(x) ? x : y; }

}  // namespace rocket
