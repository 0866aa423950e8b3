// SPDX-License-Identifier: MIT
// Holds the fast kernels to the reference. It uses no test library, so that check-kernels can run
// it on AArch64 too.
#pragma once

#include "userspace/cpu/operators.h"
#include "userspace/cpu/random_operators.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/validate.h"

namespace rocket::cpu {

inline void RequireClose(const Tensor& tensor, ByteView got, ByteView wanted, double tolerance) {
  for (size_t i = 0, count = tensor.elements(); i < count; ++i) {
    const double x = RealAt(tensor, got, i), y = RealAt(tensor, wanted, i);
    const double allowed = tolerance == 0       ? 0
                           : tensor.quantised() ? 1.001 * tensor.quantization.scale()
                                                : tolerance + 1e-6 * std::abs(y);
    const bool close = tensor.integral()
                           ? Int64At(tensor.type, got, i) == Int64At(tensor.type, wanted, i)
                       : std::isfinite(y) ? std::abs(x - y) <= allowed
                       : std::isnan(y)    ? std::isnan(x)
                                          : x == y;
    Require(close, "element {} is {:.9g}, and not {:.9g}", i, x, y);
  }
}

// Fails unless the operator agrees with its reference, and gives the same bytes on three threads,
// with kept weights and with inputs that are not aligned.
inline void CheckAgainstReference(const OperatorCase& one) {
  const Operator& op = one.graph.operators[0];
  std::vector<Tensor> tensors = one.graph.tensors;
  const auto inputs = [&] {
    return Transformed(op.inputs, [&](TensorId id) { return ByteView(tensors[id].data); });
  };
  Validate(one.graph);
  SetThreadCount(1);
  const std::vector<Bytes> results = Evaluate(tensors, op, inputs());
  const std::vector<Bytes> wanted = reference::Evaluate(tensors, op, inputs());
  for (size_t i = 0; i < results.size(); ++i)
    RequireClose(tensors[op.outputs[i]], results[i], wanted[i], one.tolerance);

  for (Tensor& tensor : tensors) {
    Bytes shifted(tensor.data.size() + 1);
    std::ranges::copy(tensor.data, shifted.begin() + 1);
    const SharedBytes whole(std::move(shifted));
    tensor.data = whole.Share(ByteView(whole).subspan(1));
  }
  SetThreadCount(3);
  PackedWeights packed;
  for (int run = 0; run < 2; ++run) {
    auto again =
        Transformed(results, [](const Bytes& result) { return Bytes(result.size(), 0x55); });
    Run(tensors, op, inputs(), std::vector<ByteSpan>(again.begin(), again.end()), &packed);
    Require(again == results, "run {} on three threads gives other bytes", run);
  }
  SetThreadCount(0);
}

// Checks so many cases of each family. A failure names the family and the seed.
inline void CheckOperators(int cases) {
  for (const auto& [family, make] : RandomOperators::kFamilies) {
    for (int seed = 0; seed < cases; ++seed) {
      const OperatorCase one = (RandomOperators(seed).*make)();
      WithContext(fmt::format("{} with {}, seed {}, {}", family, Simd().target, seed,
                              Name(one.graph.operators[0])),
                  [&] { CheckAgainstReference(one); });
    }
  }
}

}  // namespace rocket::cpu
