// SPDX-License-Identifier: MIT
// What the importers share: a graph that is checked as it grows.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "userspace/frontends/options.h"
#include "userspace/ir/validate.h"

namespace rocket {

// Makes a name from a file printable, and cuts it to a sane length.
std::string ImportName(std::string_view name);

// Checks an axis against `rank`, and resolves a negative one, which counts from the end.
int ResolveAxis(int64_t axis, int rank);

// Fails if a size does not fit. Whether the sizes make sense is left to Validate().
Shape ToShape(const std::vector<int64_t>& sizes);

// Returns a function that tells which of a constant's scales, which run along `axis`, is the one of
// an element.
inline auto ScaleIndices(const Tensor& constant, int axis) {
  const size_t scales = std::max<size_t>(constant.quantization.scales.size(), 1);
  const size_t run = scales == 1 ? 1 : Strides(constant.shape)[axis];
  return [=](size_t element) -> int { return element / run % scales; };
}

Tensor IntegerConstant(std::string name, Shape shape, const std::vector<int64_t>& values);

// Returns the real values of a constant, widening float16 to float32. If it has several scales,
// they run along `axis`.
Tensor Dequantised(const Tensor& constant, int axis);

// Transposes a constant, and leaves its scales as they are.
Tensor Transposed(const Tensor& constant, const std::vector<int>& order);

// Sets entry `axis` of `slice` for an axis of `size` elements, by the rules of Python's slices.
void SliceAxis(Slice& slice, int axis, int size, int64_t begin, int64_t end, int64_t step);

// Returns a Slice that takes the whole of `shape`.
Slice WholeOf(const Shape& shape);

// Replaces a size of -1 by whatever gives the shape that many elements.
Shape WithOpenSizeFilled(Shape shape, size_t elements);

// Returns the shape of the matrix whose columns are the axes from `axis` on.
Shape Flattened(std::span<const int> shape, int axis);

// Removes the listed axes, or every axis of size 1 if none is listed.
Shape Squeezed(const Shape& shape, const std::vector<int64_t>& axes);

class Builder {
 public:
  // The size of the source bounds how much may be made from it.
  explicit Builder(size_t source_bytes) { Allow(source_bytes); }
  void Allow(size_t source_bytes);

  // Counts memory or work that a file asks for, and fails once a small file asks for very much.
  void Spend(size_t bytes);

  Graph& graph() { return graph_; }
  // The reference lasts until the next tensor is added.
  const Tensor& operator[](TensorId id) const { return graph_.tensors[id]; }

  TensorId Add(Tensor tensor);

  // Checks and counts a new constant, and then gives it data as Generate() does.
  Tensor Filled(Tensor tensor, auto value) {
    Validate(tensor);
    Spend(tensor.bytes());
    tensor.data = Generate(tensor, value);
    return tensor;
  }

  // These append an operator and return its outputs. If all of its inputs are constants it is
  // folded: it runs now, and its outputs become constants. If its outputs are empty it is only
  // checked.
  TensorId Append(const Operator::Kind& kind, std::vector<TensorId> inputs, Tensor output);
  std::vector<TensorId> AppendMany(const Operator::Kind& kind, std::vector<TensorId> inputs,
                                   std::vector<Tensor> outputs);

  // The shape that the operator's shape rule gives its first output.
  Shape ShapeOf(const Operator::Kind& kind, const std::vector<TensorId>& inputs) const {
    return OutputShapes(graph_.tensors, kind, inputs)[0];
  }

  // Output axis i is input axis `order[i]`.
  TensorId Transposed(TensorId id, const std::vector<int>& order);

  // Returns `id` itself if it already has that shape.
  TensorId Reshaped(TensorId id, const Shape& shape);

  // Repeats the tensor's elements to fill `shape`, to which it must broadcast.
  TensorId Broadcast(TensorId id, const Shape& shape);

  // Pads with the one element of `value`, in any form that holds it exactly.
  TensorId AppendPad(Pad pad, TensorId input, TensorId value, Tensor output);

  // `conv` has the weights as a convolution would, and in its window the stride by which the input
  // is spread and the padding that is cut from the result.
  TensorId AppendTransposedConvolution(Convolution conv, TensorId input, Tensor output);

  // Returns any tensor as a constant. If it is not one, the graph so far runs to find its value,
  // and the rest of the graph then holds only for that value. So ask for as little as will do. The
  // reference lasts as long as the Builder.
  const Tensor& ValueOf(TensorId id);
  void FindValuesWith(ValueFinder find) { asked_.find = std::move(find); }
  // Whether the tensor may have been computed already, so that its operator must not be changed.
  bool Settled(TensorId id) const { return id < asked_.settled; }
  // A tensor should be held while later operators may read it. ValueOf() then keeps it, where it
  // would otherwise be computed twice.
  void Hold(TensorId id) { ++asked_.holds[id]; }
  void Release(TensorId id);

  // Keeps as many entries along `axis` as the one integer in `count` says.
  TensorId Leading(TensorId id, int axis, TensorId count);
  // Returns the coordinates of the elements that are not zero, as int64 [count, rank].
  TensorId NonZeroIndices(TensorId id);

  // Sets the graph aside while `build` makes a subgraph. That cannot run by itself, so ValueOf()
  // fails there for all but constants.
  Graph Nested(const std::function<Graph()>& build);

  // Returns the graph, and leaves the Builder with none.
  Graph Finish();

 private:
  // What ValueOf() knows of the graph that is being built.
  struct Asked {
    ValueFinder find;
    size_t count = 0;
    TensorId settled = 0;
    std::map<TensorId, Tensor> values;
    std::map<TensorId, int> holds;
    std::map<TensorId, int> non_zero_counts;
  };

  Graph graph_;
  Asked asked_;
  size_t allowed_ = size_t{64} << 20;
  size_t spent_ = 0;
};

}  // namespace rocket
