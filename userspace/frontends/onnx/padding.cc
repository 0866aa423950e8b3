// SPDX-License-Identifier: MIT
// ONNX's operators that add a border to a tensor, or cut one off.
#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/ops/indexing.h"

namespace rocket::onnx {
namespace {

// Negative amounts are cut off first, so the copies come from what is left.
Value PaddedWithCopies(Call& call, Value value, Shape before, const Shape& after,
                       BorderPad::Mode mode) {
  Shape shape = call.ShapeOf(value);
  Slice kept = WholeOf(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    kept.begin[axis] = -std::min(before[axis], 0);
    kept.size[axis] = ToSize(int64_t{shape[axis]} - kept.begin[axis] + std::min(after[axis], 0));
    shape[axis] = ToSize(int64_t{shape[axis]} + before[axis] + after[axis]);
    before[axis] = std::max(before[axis], 0);
  }
  if (kept.size != call.ShapeOf(value)) value = Sliced(call, value, kept);
  const TensorId id = call.InOrder(value, value.order);
  return call.Apply(BorderPad{mode, Arranged(before, value.order)}, {id},
                    call.Like(id, shape, value.order), value.order, value.real);
}

void ImportPad(Call& call) {
  const Value& value = call.In(0);
  Shape before(value.rank()), after(value.rank());
  const Shape axes = call.Has(3) ? ToShape(call.Integers(3)) : PlainOrder(value.rank());
  const std::vector<int64_t> pads = call.List("pads", 1);
  Require(pads.size() == 2 * axes.size(), "it has {} amounts for {} axes", pads.size(),
          axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = ResolveAxis(axes[i], value.rank());
    before[axis] = ToSize(pads[i]);
    after[axis] = ToSize(pads[i + axes.size()]);
  }
  if (const std::string_view name = call.Text("mode", "constant"); name != "constant") {
    using enum BorderPad::Mode;
    const BorderPad::Mode mode = name == "edge" ? kEdge : name == "wrap" ? kWrap : kReflect;
    return call.Return(PaddedWithCopies(call, value, before, after, mode));
  }
  const Value filling = call.Has(2) ? call.In(2) : Scalar(call, value, call.Float("value", 0));
  call.Return(Padded(call, value, before, after, filling));
}

void ImportCenterCropPad(Call& call) {
  const Value& value = call.In(0);
  const Shape shape = call.ShapeOf(value), sizes = ToShape(call.List("", 1));
  const Shape axes = call.Find("axes") ? ToShape(call.List("axes")) : PlainOrder(value.rank());
  Require(sizes.size() == axes.size(), "it has {} sizes for {} axes", sizes.size(), axes.size());
  Shape before(value.rank()), after(value.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = ResolveAxis(axes[i], value.rank());
    const int added = ToSize(int64_t{sizes[i]} - shape[axis]);
    before[axis] = added / 2;
    after[axis] = added - before[axis];
  }
  call.Return(Padded(call, value, before, after, Scalar(call, value, 0)));
}

}  // namespace

Value Padded(Call& call, const Value& value, const Shape& before, const Shape& after,
             const Value& filling) {
  Require(call.TypeOf(filling) == call.TypeOf(value), "it pads {} with {}",
          Name(call.TypeOf(value)), Name(call.TypeOf(filling)));
  Shape shape = call.ShapeOf(value);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = ToSize(int64_t{shape[axis]} + before[axis] + after[axis]);
  Builder& builder = call.builder();
  const TensorId id = call.InOrder(value, value.order);
  TensorId element = call.InOrder(filling, filling.order);
  Tensor output = call.Like(id, shape, value.order);
  const Tensor given = builder[element];
  if (!value.real) {
    // The integers are those of the input's encoding, whatever the graph takes them to stand for.
    element = builder.Append(Reshape{}, {element},
                             {given.name, given.type, given.shape, output.quantization});
  } else if (!given.constant() || RealAt(given, given.data, 0) != 0) {
    output = call.Floats(shape, value.order);
  }
  const Pad pad{Arranged(before, value.order), Shape(shape.size(), 1)};
  return call.Wrap(builder.AppendPad(pad, id, element, std::move(output)), value.order, value.real);
}

void AddPadding(Handlers& handlers) {
  handlers.insert({
      {"CenterCropPad", {ImportCenterCropPad, 2, "axes"}},
      {"Pad", {ImportPad, 4, "mode=constant mode=edge mode=reflect mode=wrap pads value"}},
  });
}

}  // namespace rocket::onnx
