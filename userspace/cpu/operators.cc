// SPDX-License-Identifier: MIT
#include "userspace/cpu/operators.h"

#include <numeric>

#include "userspace/base/error.h"
#include "userspace/cpu/kernels.h"
#include "userspace/cpu/operands.h"
#include "userspace/ir/ops/all.h"
#include "userspace/ir/reference.h"

namespace rocket::cpu {
namespace {

class Runner {
 public:
  explicit Runner(const Operands& operands)
      : operands_(operands), in_(operands.in()), out_(operands.out()), input_(operands) {}

  void operator()(const Convert& convert) const {
    const uint8_t* const from = operands_.inputs[0].data();
    uint8_t* const to = operands_.output.data();
    if (in_.type == DataType::kFloat32 && out_.quantised()) {
      if (convert.guarded) RequireInRange();
      const Quantization& steps = out_.quantization;
      kKernels.quantise(from, to, out_.elements(), steps.scale(), steps.zero_point(),
                        RangeOf(out_.type).min, steps.ties_to_even);
    } else if (in_.quantised() && out_.type == DataType::kFloat32) {
      kKernels.dequantise(from, to, out_.elements(), in_.quantization.scale(),
                          in_.quantization.zero_point(), RangeOf(in_.type).min);
    } else {
      Map([](double x) { return x; });
    }
  }

  void operator()(const Unary& unary) const { in_.integral() ? AsReference() : Map(unary); }

  void operator()(const Lookup& lookup) const {
    kKernels.look_up(lookup.table.data(), operands_.inputs[0].data(), operands_.output.data(),
                     operands_.output.size());
  }

  void operator()(const Binary& binary) const {
    if (operands_.op.In(operands_.tensors).OfIntegers()) {
      return Broadcast([&](size_t i, size_t x, size_t y) {
        StoreInt64(out_.type, operands_.output, i,
                   binary.OnIntegers(WideIntegerAt(in_.type, operands_.inputs[0], x),
                                     WideIntegerAt(operands_.in(1).type, operands_.inputs[1], y),
                                     out_.type));
      });
    }
    const Reader second(operands_, 1);
    const Writer write(operands_, binary.activation);
    Broadcast([&](size_t i, size_t x, size_t y) { write(i, binary(input_[x], second[y])); });
  }

  void operator()(const Attention& attention) const {
    const Graph steps = attention.Steps(operands_.op.In(operands_.tensors));
    Deliver(RunGraph(steps, operands_.inputs, Evaluate));
  }

  void operator()(const If& choice) const {
    Deliver(RunGraph(choice.Chosen(operands_.inputs[0]), operands_.inputs.subspan(1), Evaluate));
  }

  void operator()(const Loop& loop) const {
    Deliver(loop.Run({operands_.op.In(operands_.tensors), operands_.inputs}, Evaluate));
  }

  void operator()(const ArgMax& arg_max) const {
    if (in_.integral() && SizeOf(in_.type) == 8) return AsReference();
    const Writer write(operands_);
    const size_t step = Strides(in_.shape)[arg_max.axis], size = in_.shape[arg_max.axis];
    for (size_t row = 0, rows = out_.elements(); row < rows; ++row) {
      const size_t first = row / step * step * size + row % step;
      size_t best = 0;
      for (size_t i = 1; i < size; ++i) {
        if (arg_max.Beats(input_[first + i * step], input_[first + best * step])) best = i;
      }
      write(row, best);
    }
  }

  // This is the linear Resize. Move() runs the nearest-neighbour one.
  void operator()(const Resize& resize) const {
    const Writer write(operands_);
    const size_t channels = in_.channels(), pitch = in_.width() * channels;
    const int height = in_.height(), rows = out_.height();
    std::vector<double> line(pitch);
    size_t next = 0;
    for (int row = 0; row < out_.batch() * rows; ++row) {
      const double y = resize.y.Position(row % rows, height), down = y - std::floor(y);
      const size_t upper = (row / rows * height + static_cast<size_t>(y)) * pitch;
      const size_t lower = upper + (down > 0) * pitch;
      for (size_t i = 0; i < pitch; ++i) line[i] = Mix(input_[upper + i], input_[lower + i], down);
      for (int column = 0; column < out_.width(); ++column) {
        const double x = resize.x.Position(column, in_.width()), across = x - std::floor(x);
        const double* left = &line[static_cast<size_t>(x) * channels];
        const double* right = left + (across > 0) * channels;
        for (size_t c = 0; c < channels; ++c) write(next++, Mix(left[c], right[c], across));
      }
    }
  }

  // An operator with no fast kernel runs by its reference.
  void operator()(const auto& kind) const {
    if constexpr (requires { Compute(kind, operands_); }) return Compute(kind, operands_);
    AsReference();
  }

 private:
  // Fails if clipping would take a large part of the signal.
  void RequireInRange() const {
    constexpr double kMaxLostShare = 0.25;
    constexpr size_t kQuickCount = 2048;
    const Quantization& steps = out_.quantization;
    const double least = steps.scale() * (RangeOf(out_.type).min - steps.zero_point()),
                 most = least + 255 * steps.scale();
    const size_t count = in_.elements();
    double furthest = 0;
    const auto fits = [&](size_t step) {
      double squares = 0, lost = 0;
      for (size_t i = 0; i < count; i += step) {
        const double value = input_[i], beyond = value - std::clamp(value, least, most);
        squares += value * value;
        lost += beyond * beyond;
        if (beyond != 0 && !(std::abs(value) < std::abs(furthest))) furthest = value;
      }
      return std::isfinite(lost) && lost <= kMaxLostShare * kMaxLostShare * squares;
    };
    // Some of the values are looked at first, with a step that visits every channel and column.
    size_t step = DivideUp(count, kQuickCount);
    while (std::gcd(step, count) > 1) ++step;
    if (fits(step) || fits(1)) return;
    Fail(ErrorKind::kInput,
         "'{}' holds {:.3g}, but was calibrated from {:.3g} to {:.3g}; calibrate with samples like "
         "this input",
         in_.name, furthest, least, most);
  }

  void Deliver(const std::vector<Bytes>& results) const {
    for (size_t i = 0; i < results.size(); ++i)
      std::ranges::copy(results[i], operands_.outputs[i].begin());
  }

  void AsReference() const {
    Deliver(reference::Evaluate(operands_.tensors, operands_.op, operands_.inputs));
  }

  // Equal values stay as they are, an infinity stays one, and a share of 0 has no effect.
  static double Mix(double a, double b, double share) {
    return share == 0 || a == b ? a : a * (1 - share) + b * share;
  }

  // Calls `visit` with the index of each output element, and those of its two operands.
  template <typename Visit>
  void Broadcast(Visit visit) const {
    const Broadcaster a(in_, out_.shape), b(operands_.in(1), out_.shape);
    const size_t run = out_.channels();
    for (size_t row = 0, rows = out_.elements() / run; row < rows; ++row) {
      const size_t x = a.RowStart(row), y = b.RowStart(row);
      for (size_t i = 0; i < run; ++i) visit(row * run + i, x + i * a.step(), y + i * b.step());
    }
  }

  template <typename Function>
  void Map(Function function) const {
    const Writer write(operands_);
    for (size_t i = 0, count = out_.elements(); i < count; ++i) write(i, function(input_[i]));
  }

  const Operands& operands_;
  const Tensor& in_;
  const Tensor& out_;
  Reader input_;
};

}  // namespace

Broadcaster::Broadcaster(const Tensor& input, const Shape& shape) : shape_(shape) {
  Shape full = input.shape;
  full.insert(full.begin(), std::max<size_t>(shape.size(), 1) - full.size(), 1);
  strides_ = Strides(full);
  for (size_t axis = 0; axis < full.size(); ++axis) strides_[axis] *= full[axis] > 1;
}

size_t Broadcaster::RowStart(size_t row) const {
  size_t start = 0;
  for (int axis = std::ssize(shape_) - 2; axis >= 0; row /= shape_[axis--]) {
    start += row % shape_[axis] * strides_[axis];
  }
  return start;
}

void Run(std::span<const Tensor> tensors, const Operator& op, std::span<const ByteView> inputs,
         std::span<const ByteSpan> outputs) {
  const Operands operands{tensors, op, inputs, outputs};
  if (!Move(operands)) Visit(Runner(operands), op.kind);
}

std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs) {
  std::vector<Bytes> results(op.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) results[i].resize(tensors[op.outputs[i]].bytes());
  Run(tensors, op, inputs, std::vector<ByteSpan>(results.begin(), results.end()));
  return results;
}

}  // namespace rocket::cpu
