// SPDX-License-Identifier: MIT
// One step of a network. What each kind of step does is defined by its OpDef in ops/.
#pragma once

#include <vector>

#include "userspace/ir/ops/control.h"
#include "userspace/ir/ops/detection.h"
#include "userspace/ir/ops/elementwise.h"
#include "userspace/ir/ops/movement.h"
#include "userspace/ir/ops/op_kind.h"
#include "userspace/ir/ops/reduction.h"
#include "userspace/ir/ops/transformer.h"
#include "userspace/ir/ops/window.h"

namespace rocket {

// The families that most of the compiler deals with. ops/all.h adds the others.
using CommonOps = decltype(WindowOps() + ElementwiseOps() + MovementOps() + ReductionOps() +
                           TransformerOps() + DetectionOps() + ControlOps());

struct Operator {
  using Kind = OpKind;

  Kind kind;
  std::vector<TensorId> inputs;  // A convolution's weights and bias are attributes, not inputs.
  std::vector<TensorId> outputs;

  // The first output, which for most operators is the only one.
  TensorId output() const { return outputs[0]; }
  OpTraits traits() const;
  // Looks its inputs and outputs up in `tensors`.
  OpTensors In(std::span<const Tensor> tensors) const { return {tensors, inputs, outputs}; }

  // Returns null if the operator is of another kind.
  template <typename T>
  const T* As() const {
    return kind.As<T>();
  }
};

inline const char* Name(const Operator& op) { return op.traits().name; }

// Applies the shape rule of `kind`, which must have one. Fails if the inputs do not suit it.
std::vector<Shape> OutputShapes(std::span<const Tensor> tensors, const Operator::Kind& kind,
                                std::span<const TensorId> inputs);

// Counts the multiply-accumulates that define the operator, without any on padding channels.
int64_t MultiplyAccumulates(std::span<const Tensor> tensors, const Operator& op);

// Returns the operator's fused activation, or null if its kind has none.
Activation* ActivationOf(Operator& op);

// Lists the graphs that the operator holds. Most hold none.
std::vector<Subgraph> Subgraphs(const Operator& op);

// Lists the inputs, and then any weights and bias.
std::vector<TensorId> TensorsRead(const Operator& op);

}  // namespace rocket
