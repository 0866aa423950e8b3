// SPDX-License-Identifier: MIT
// Operators that move, select or interpolate elements.
#pragma once

#include <numeric>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Keeps the bytes. The output says which shape and quantisation they then have.
struct Reshape {
  static constexpr const char* kSavedName = "reshape";
  static OpTraits Traits() {
    return {.name = "reshape", .only_moves = true, .uses_stored_values = true};
  }
  static void Check(const OpTensors& op) {
    const Tensor &in = op.in(), &out = op.out();
    Require(in.type == out.type && in.elements() == out.elements(), "{} {} cannot become {} {}",
            Name(in.type), Describe(in.shape), Name(out.type), Describe(out.shape));
  }
  static Bytes Evaluate(const OpData& op) { return ToBytes(op.data[0]); }
};

struct Concatenate {
  int axis;

  static constexpr const char* kSavedName = "concatenate";
  static void Attributes(auto& self, auto f) { f("axis", self.axis); }
  static OpTraits Traits() { return {.name = "concatenate", .max_inputs = SIZE_MAX}; }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    op.RequireAxis(axis);
    Shape shape = op.in().shape;
    int64_t total = 0;
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      op.RequireSameRank(op.in(i));
      total += shape[axis] = op.in(i).shape[axis];
      RequireShape(op.in(i), shape);
    }
    shape[axis] = ToSize(total);
    return {shape};
  }

  Bytes Evaluate(const OpData& op) const {
    return op.Copied(op.out().shape, [&](Coordinates at) {
      size_t input = 0;
      while (at[axis] >= op.in(input).shape[axis]) at[axis] -= op.in(input++).shape[axis];
      return OpData::Source{FlatIndex(at, op.in(input).shape), input};
    });
  }
};

// Each list has an entry for each axis of the input. A step of 0 repeats an element, which is how a
// tensor is broadcast.
struct Slice {
  Shape begin;
  Shape step;
  Shape size;

  static constexpr const char* kSavedName = "slice";
  static void Attributes(auto& self, auto f) {
    f("begin", self.begin), f("step", self.step), f("size", self.size);
  }
  static OpTraits Traits() {
    return {.name = "slice", .fuses_reshape = true, .only_moves = true, .reads_part = true};
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    for (const Shape* list : {&begin, &step, &size}) op.RequireOneForEachAxis(*list);
    for (int axis = 0; axis < op.in().rank(); ++axis) {
      const int64_t last = begin[axis] + (int64_t{size[axis]} - 1) * step[axis];
      const auto inside = [&](int64_t at) { return at >= 0 && at < op.in().shape[axis]; };
      Require(size[axis] == 0 || (size[axis] > 0 && inside(begin[axis]) && inside(last)),
              "it reaches outside the input along axis {}", axis);
    }
    return {size};
  }

  Bytes Evaluate(const OpData& op) const {
    return op.Copied(size, [&](Coordinates at) {
      for (size_t axis = 0; axis < at.size(); ++axis)
        at[axis] = begin[axis] + at[axis] * step[axis];
      return OpData::Source{FlatIndex(at, op.in().shape)};
    });
  }
};

// Along each axis, input element i goes to `before` + i * `step`, if the output has that position.
// Every other position gets `value`, or the one element of a second input.
struct Pad {
  Shape before;
  Shape step;
  float value = 0;

  static constexpr const char* kSavedName = "pad";
  static void Attributes(auto& self, auto f) {
    f("before", self.before), f("step", self.step), f("value", self.value);
  }
  OpTraits Traits() const {
    return {.name = "pad", .max_inputs = 2, .only_moves = value == 0, .reads_empty = true};
  }

  void Check(const OpTensors& op) const {
    op.RequireSameRank(op.out());
    op.RequireOneForEachAxis(before);
    op.RequireOneForEachAxis(step);
    for (const int one : step) Require(one > 0, "a step of {} is not positive", one);
    Require(op.inputs.size() == 1 || op.in(1).elements() == 1, "it pads with several values");
  }

  Bytes Evaluate(const OpData& op) const {
    const Shape& shape = op.in().shape;
    const auto source = [&](Coordinates at) {
      for (size_t axis = 0; axis < at.size(); ++axis) {
        const int64_t offset = int64_t{at[axis]} - before[axis];
        if (offset < 0 || offset % step[axis] != 0 || offset / step[axis] >= shape[axis])
          return OpData::Source{0, 1};
        at[axis] = offset / step[axis];
      }
      return OpData::Source{FlatIndex(at, shape)};
    };
    if (op.inputs.size() > 1) return op.Copied(op.out().shape, source);
    if (op.OfIntegers()) {
      Bytes filling(SizeOf(op.out().type));
      StoreReal(op.out(), filling, 0, value);
      return op.EachAt(op.out().shape, [&](const Coordinates& at) {
        const OpData::Source from = source(at);
        return from.input == 0 ? op.Integer(from.index) : Int64At(op.out().type, filling, 0);
      });
    }
    return op.EachAt(op.out().shape, [&](const Coordinates& at) -> double {
      const OpData::Source from = source(at);
      return from.input == 0 ? op.Real(from.index) : value;
    });
  }
};

// Output axis i is input axis `order[i]`.
struct Transpose {
  std::vector<int> order;

  static constexpr const char* kSavedName = "transpose";
  static void Attributes(auto& self, auto f) { f("order", self.order); }
  static OpTraits Traits() { return {.name = "transpose", .only_moves = true}; }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    Shape shape(op.in().rank());
    std::iota(shape.begin(), shape.end(), 0);
    Require(std::is_permutation(shape.begin(), shape.end(), order.begin(), order.end()),
            "its order does not name each of {} axes once", shape.size());
    for (size_t axis = 0; axis < order.size(); ++axis) shape[axis] = op.in().shape[order[axis]];
    return {shape};
  }

  Bytes Evaluate(const OpData& op) const {
    Coordinates source(order.size());
    return op.Copied(op.out().shape, [&](const Coordinates& at) {
      for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = at[axis];
      return OpData::Source{FlatIndex(source, op.in().shape)};
    });
  }
};

// Changes a feature map's height and width to those of the output.
struct Resize {
  // Output element i lies at input position `origin` + i * `step`, clamped to the input.
  struct Axis {
    double origin;
    double step;
    std::vector<int> picks;  // If there are any, these are the positions instead.

    static void Attributes(auto& self, auto f) {
      f("origin", self.origin), f("step", self.step), f("picks", self.picks, 4);
    }
    double Position(int i, int inputs) const {
      return std::clamp<double>(picks.empty() ? origin + i * step : picks[i], 0, inputs - 1);
    }
  };

  bool linear;  // Otherwise it takes the element at the position's floor.
  Axis y;
  Axis x;

  static constexpr const char* kSavedName = "resize";
  static void Attributes(auto& self, auto f) {
    f("linear", self.linear), f("y", self.y), f("x", self.x);
  }
  OpTraits Traits() const { return {.name = "resize", .only_moves = !linear}; }

  void Check(const OpTensors& op) const {
    const Tensor &in = op.in(), &out = op.out();
    Require(in.rank() == 4 && out.rank() == 4, "its input and output need four dimensions");
    RequireShape(out, {in.batch(), out.height(), out.width(), in.channels()});
    for (const double value : {y.origin, y.step, x.origin, x.step}) {
      Require(std::abs(value) <= INT32_MAX, "its scale is no usable number");
    }
    Require((y.picks.empty() || std::ssize(y.picks) == out.height()) &&
                (x.picks.empty() || std::ssize(x.picks) == out.width()),
            "it does not pick one input for each output");
  }

  Bytes Evaluate(const OpData& op) const {
    const int height = op.in().height(), width = op.in().width();
    return op.EachAt(op.out().shape, [&](const Coordinates& at) {
      const double down = y.Position(at[1], height), across = x.Position(at[2], width);
      const auto element = [&](size_t row, size_t column) {
        return op.Real(((at[0] * height + row) * width + column) * op.in().channels() + at[3]);
      };
      if (!linear) return element(down, across);
      // Unlike std::lerp(), this keeps an infinity or a NaN on either side.
      const auto mix = [](double a, double b, double position) {
        const double share = position - std::floor(position);
        return a == b ? a : a * (1 - share) + b * share;
      };
      const auto along = [&](int row) {
        return mix(element(row, across), element(row, std::ceil(across)), across);
      };
      return mix(along(down), along(std::ceil(down)), down);
    });
  }
};

// The second input holds indices, of which a negative one counts from the end. Each run of `depth`
// indices selects a position along that many axes, starting at `axis`.
struct Gather {
  int axis;
  int depth;
  // The input and the indices both start with this many axes, along which each has its own indices.
  int batch_axes = 0;

  static constexpr const char* kSavedName = "gather";
  static void Attributes(auto& self, auto f) {
    f("axis", self.axis), f("depth", self.depth), f("batch_axes", self.batch_axes, 5);
  }
  static OpTraits Traits() {
    return {.name = "gather",
            .min_inputs = 2,
            .fuses_reshape = true,
            .only_moves = true,
            .reads_part = true};
  }

  // The output's shape for an input of `shape`, if the runs of indices of one batch have the shape
  // `runs`.
  Shape ShapeFor(Shape shape, const Shape& runs) const {
    Require(depth > 0 && depth <= std::ssize(shape) - axis, "its indices cannot pick along {} axes",
            depth);
    const auto first = shape.begin() + axis;
    shape.insert(shape.erase(first, first + depth), runs.begin(), runs.end());
    return shape;
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    op.RequireAxis(axis);
    const Shape& indices = op.in(1).shape;
    Require(batch_axes >= 0 && batch_axes <= std::min(axis, op.in(1).rank()) &&
                std::equal(indices.begin(), indices.begin() + batch_axes, op.in().shape.begin()),
            "its input and its indices do not share {} batch axes", batch_axes);
    const int count = ElementCount(std::span(indices).subspan(batch_axes));
    Require(depth > 0 && count % depth == 0, "its indices cannot pick along {} axes", depth);
    return {ShapeFor(op.in().shape, {count / depth})};
  }
  static void Check(const OpTensors& op) { RequireIndices(op.in(1)); }

  // The input and the output are made of blocks of this many elements, which stay together.
  size_t BlockSize(const Tensor& input) const {
    return ElementCount(std::span(input.shape).subspan(axis + depth));
  }

  // Returns the input's block that the output's `block` is a copy of.
  size_t SourceBlock(const OpData& op, size_t block) const {
    const std::span<const int> shape = op.in().shape;
    const size_t runs = ElementCount(std::span(op.in(1).shape).subspan(batch_axes)) / depth;
    size_t source = block / runs;
    const size_t batch = source / ElementCount(shape.subspan(batch_axes, axis - batch_axes));
    const size_t first = (batch * runs + block % runs) * depth;
    for (int d = 0; d < depth; ++d)
      source = source * shape[axis + d] + op.Index(first + d, 1, shape[axis + d]);
    return source;
  }

  Bytes Evaluate(const OpData& op) const {
    const size_t size = BlockSize(op.in());
    return op.Copied({static_cast<int>(op.out().elements())}, [&](const Coordinates& at) {
      return OpData::Source{SourceBlock(op, at[0] / size) * size + at[0] % size};
    });
  }
};

using MovementOps = OpList<Reshape, Concatenate, Slice, Pad, Transpose, Resize, Gather>;

}  // namespace rocket
