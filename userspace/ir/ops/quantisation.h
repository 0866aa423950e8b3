// SPDX-License-Identifier: MIT
// The kinds of quantisation that a Tensor cannot carry: steps that are known only at run time, that
// change along an axis of a variable or from block to block, and integers of other widths than
// eight bits. As in ONNX, they compute in float32, and a tie goes to the even integer.
#pragma once

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// The inputs of both operators below are the values, their scales and their zero points. The last
// two have one shape, and are broadcast to the first. But along `axis`, each of them serves `size`
// values.
struct QuantisationBlocks {
  int axis = 0;
  int size = 1;

  static void Attributes(auto& self, auto f) { f("axis", self.axis), f("size", self.size); }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  // Finds the scale and the zero point of the value at `at`.
  size_t IndexAt(const OpTensors& op, const Coordinates& at) const;
};

struct QuantizeLinear {
  QuantisationBlocks blocks;
  int min;  // The integers saturate here, which may be short of their type's ends.
  int max;

  static constexpr const char* kSavedName = "quantize_linear";
  static void Attributes(auto& self, auto f) {
    f("blocks", self.blocks), f("min", self.min), f("max", self.max);
  }
  static OpTraits Traits() { return {.name = "quantise", .min_inputs = 3}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const { return blocks.OutputShapes(op); }
  void Check(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

struct DequantizeLinear {
  QuantisationBlocks blocks;

  static constexpr const char* kSavedName = "dequantize_linear";
  static void Attributes(auto& self, auto f) { f("blocks", self.blocks); }
  static OpTraits Traits() {
    return {.name = "dequantise", .min_inputs = 3, .uses_stored_values = true};
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const { return blocks.OutputShapes(op); }
  static void Check(const OpTensors& op);
  Bytes Evaluate(const OpData& op) const;
};

// The steps of a uint8 that span some values, and zero.
struct DynamicSteps {
  float scale;
  int zero_point;

  // `least` may not be above 0, nor `most` below it.
  static DynamicSteps Spanning(float least, float most);
  int Stored(float real) const {
    return zero_point + RoundedSteps(real / scale, -zero_point, 255 - zero_point, true);
  }

  // Moves each value to the nearest of the steps that span them all.
  template <typename Number>
  static void Round(std::span<Number> values) {
    Number least = 0, most = 0;
    for (const Number value : values) least = std::min(least, value), most = std::max(most, value);
    const DynamicSteps steps = Spanning(least, most);
    for (Number& value : values) value = steps.scale * (steps.Stored(value) - steps.zero_point);
  }
};

// The outputs are the input as plain uint8, and the scale and zero point of its DynamicSteps.
struct DynamicQuantizeLinear {
  static constexpr const char* kSavedName = "dynamic_quantize_linear";
  static OpTraits Traits() { return {.name = "dynamic quantise", .outputs = 3}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape, {}, {}}; }
  static void Check(const OpTensors& op);
  static std::vector<Bytes> Evaluate(const OpData& op);
};

using QuantisationOps = OpList<QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear>;

}  // namespace rocket
