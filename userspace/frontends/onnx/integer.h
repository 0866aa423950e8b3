// SPDX-License-Identifier: MIT
// Products of eight-bit integers whose scales and zero points need not be constants.
#pragma once

#include "userspace/frontends/onnx/composer.h"

namespace rocket::onnx {

struct QuantisedOperand {
  Value integers;
  Value scale;
  OptionalValue zero_point;
};

// Does what DynamicQuantizeLinear does.
QuantisedOperand DynamicallyQuantised(Call& call, const Value& value);

// Returns the matrix product of the real values. The right operand may have steps for each column.
Value ScaledProduct(Call& call, const QuantisedOperand& left, const QuantisedOperand& right);

}  // namespace rocket::onnx
