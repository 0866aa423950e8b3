// SPDX-License-Identifier: MIT
#include "userspace/program/host_cost.h"

#include <algorithm>

#include "userspace/program/cost.h"

namespace rocket::cost {
namespace {

// Both chips have four big cores of about 2.2 GHz. One instruction a cycle is an assumption.
constexpr double kInstructionsAMicrosecond = 2200, kBigCores = 4;
constexpr double kWakeInstructions = 40'000;
constexpr double kCopyRate = 7500;  // One core already copies as quickly as memory allows.

// These count instructions for each element, but for the first, which is for each byte.
constexpr double kCopy = 0.19, kConvert = 5, kWiden = 2.1, kSimple = 2.7, kCurve = 12,
                 kUncounted = 30;
// Each operator takes so many to set itself up.
constexpr double kCall = 3000;

bool IsSimple(Unary::Function function) {
  using enum Unary::Function;
  return std::ranges::count(std::array{kAbs, kCeil, kClip, kFloor, kHardSigmoid, kHardSwish,
                                       kLeakyRelu, kNegate, kRound, kRsqrt, kSign, kSqrt},
                            function) > 0;
}

// Returns what the operator takes for each element of its largest tensor, once that is in floats.
double EachElement(const OpTensors& tensors, const Operator& op) {
  const auto taps = [&](const Window& window) {
    return 1.0 * window.y.kernel * window.x.kernel * tensors.out().elements() /
           std::max<size_t>({tensors.in().elements(), tensors.out().elements(), 1});
  };
  if (const auto* unary = op.As<Unary>()) return IsSimple(unary->function) ? kSimple : kCurve;
  if (const auto* pool = op.As<MaxPool>()) return 1.2 * taps(pool->window);
  if (const auto* pool = op.As<AveragePool>()) return 0.8 * taps(pool->window);
  if (op.As<Binary>() || op.As<Where>() || op.As<Cast>()) return kSimple;
  if (op.As<Softmax>()) return 12;
  if (op.As<Norm>()) return 6.3;
  if (op.As<Reduce>() || op.As<ArgMax>()) return 1;
  if (op.As<Resize>()) return 3;
  return op.traits().expensive ? 1 : kUncounted;
}

}  // namespace

double HostWork::time() const {
  const double shared = threaded ? instructions / kBigCores + kWakeInstructions : instructions;
  return std::max(std::min(instructions, shared) / kInstructionsAMicrosecond, bytes / kCopyRate);
}

HostWork HostWork::Part(double share) const {
  return {kCall + (instructions - kCall) * share, bytes * share, threaded};
}

HostWork CopyWork(int64_t bytes) { return {kCopy * bytes, 1.0 * bytes}; }

HostWork LayoutWork(const Tensor& tensor, int64_t cube_bytes, Layout layout) {
  const double bytes = std::max<double>(tensor.bytes(), cube_bytes);
  if (IsFloat(tensor.type)) return {7.0 * cube_bytes / 2, bytes, true};
  if (layout == Layout::kWindows) return {0.55 * cube_bytes, bytes, true};
  // A group that is not full takes a longer way.
  return {(layout == Layout::kPackedImage            ? 0.4
           : tensor.channels() % kGroupChannels == 0 ? 0.45
                                                     : 1) *
              cube_bytes,
          bytes, true};
}

HostWork OperatorWork(std::span<const Tensor> tensors, const Operator& op) {
  const Tensor &in = tensors[op.inputs.empty() ? op.output() : op.inputs[0]],
               &out = tensors[op.output()];
  // A reshape shares its input's memory.
  if (op.As<Reshape>()) return {kCall};
  double elements = out.elements(), read = 0, converted = 0;
  for (const TensorId id : op.inputs) {
    // A gather and a slice read only what they write.
    const double count = op.traits().reads_part ? std::min(tensors[id].elements(), out.elements())
                                                : tensors[id].elements();
    elements = std::max(elements, count);
    read += count * SizeOf(tensors[id].type);
    if (tensors[id].quantised() && !SameEncoding(tensors[id], out)) converted += count;
  }
  HostWork work{kCall, std::max<double>(read, out.bytes()), true};
  if (op.As<Lookup>() || (op.As<Unary>() && in.quantised() && IsEightBit(out.type))) {
    work.instructions += 0.9 * elements;
  } else if (const auto* anchors = op.As<ReadAnchors>()) {
    const double values = out.elements() * std::max<size_t>(anchors->bins.size(), 1);
    work.instructions += values * (in.quantised() ? anchors->bins.empty() ? 5.4 : 5 : 20);
    work.bytes = std::max<double>(values * SizeOf(in.type), out.bytes());
  } else if (op.As<Convert>()) {
    work.instructions += (out.quantised() ? kConvert : 0) * elements + kWiden * converted;
  } else if (op.As<Transpose>() || op.As<Concatenate>() ||
             (op.traits().only_moves && !op.As<MaxPool>())) {
    const double each = op.As<Transpose>() ? 1.9 : kCopy * SizeOf(out.type);
    work.instructions += each * out.elements() + kWiden * converted;
  } else {
    const auto* conv = op.As<Convolution>();
    const double macs = MultiplyAccumulates(tensors, op);
    work.instructions += EachElement(op.In(tensors), op) * elements +
                         (conv != nullptr && conv->depthwise ? 1 : 0.4) * macs +
                         kWiden * converted + (out.quantised() ? kConvert * out.elements() : 0);
    if (conv != nullptr) work.bytes += tensors[conv->weights].bytes();
  }
  return work;
}

HostWork TypicalWork(int64_t elements, int64_t macs) {
  return {7.0 * elements + 0.5 * macs, 4.0 * elements, true};
}

HostWork StageLeftWork(const StagedMatmul& product) {
  const MatmulShape& shape = product.layout.shape;
  const double staged = 1.0 * shape.batch * shape.rows * shape.depth,
               elements = staged / product.left_terms;
  if (product.rotated) return {5700 + 18.1 * elements, 4 * elements, true};
  return {kCall + (product.softmax_beta ? 10 : 7) * staged, 4 * elements, true};
}

HostWork StageRightWork(const StagedMatmul& product) {
  const MatmulShape& shape = product.layout.shape;
  const double staged = 1.0 * shape.batch * shape.columns * shape.depth,
               elements = staged / product.right_terms;
  return {kCall + 8 * staged + (product.transposed ? 0 : 4) * elements, 4 * elements, true};
}

HostWork CollectWork(const StagedMatmul& product) {
  const double sums = product.layout.result_bytes() / 4.0;
  // Only a language model's products are joined in floats.
  const bool floats = product.rotated && product.right_scales.empty();
  return {(floats ? 1.8 : 8) * sums, 4 * sums, true};
}

}  // namespace rocket::cost
