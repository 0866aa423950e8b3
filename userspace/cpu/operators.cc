// SPDX-License-Identifier: MIT
#include "userspace/cpu/operators.h"

#include "userspace/cpu/operands.h"
#include "userspace/reference/reference.h"

namespace rocket::cpu {
namespace {

class Runner {
 public:
  explicit Runner(const Operands& operands)
      : operands_(operands), in_(operands.in()), out_(operands.out()), input_(operands) {}

  void operator()(const Convolution& conv) const { Convolve(conv, operands_); }
  void operator()(const AveragePool& pool) const { Pool(pool, operands_); }
  void operator()(const MaxPool& pool) const { Pool(pool, operands_); }

  void operator()(const Convert&) const {
    Map([](double x) { return x; });
  }
  void operator()(const Unary& unary) const { Map(unary); }

  void operator()(const Lookup& lookup) const {
    std::transform(operands_.inputs[0].begin(), operands_.inputs[0].end(), operands_.output.begin(),
                   [&](uint8_t byte) { return lookup.table[byte]; });
  }

  void operator()(const Binary& binary) const {
    const Reader second(operands_, 1);
    const Writer write(operands_, binary.activation);
    const std::vector<int64_t> a = BroadcastStrides(in_), b = BroadcastStrides(operands_.in(1));
    const size_t run = out_.channels();
    for (size_t row = 0; row < out_.elements() / run; ++row) {
      size_t x = 0, y = 0, rest = row;
      for (int axis = out_.rank() - 2; axis >= 0; rest /= out_.shape[axis--]) {
        x += rest % out_.shape[axis] * a[axis];
        y += rest % out_.shape[axis] * b[axis];
      }
      for (size_t i = 0; i < run; ++i) {
        write(row * run + i, binary(input_[x + i * a.back()], second[y + i * b.back()]));
      }
    }
  }

  void operator()(const Softmax& softmax) const {
    const int axis = softmax.axis < 0 ? in_.rank() - 1 : softmax.axis;
    const Writer write(operands_);
    std::vector<double> row(in_.shape[axis]);
    ForEachRow(axis, [&](size_t /*index*/, size_t first, size_t step) {
      for (size_t i = 0; i < row.size(); ++i) row[i] = softmax.beta * input_[first + i * step];
      const double largest = *std::max_element(row.begin(), row.end());
      double total = 0;
      for (double& value : row) total += value = std::exp(value - largest);
      for (size_t i = 0; i < row.size(); ++i) write(first + i * step, row[i] / total);
    });
  }

  void operator()(const ArgMax& arg_max) const {
    const Writer write(operands_);
    ForEachRow(arg_max.axis, [&](size_t index, size_t first, size_t step) {
      int best = 0;
      for (int i = 1; i < in_.shape[arg_max.axis]; ++i) {
        if (input_[first + i * step] > input_[first + best * step]) best = i;
      }
      write(index, best);
    });
  }

  // A linear one: Move() does the other.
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

  // Casts, reductions, gathers and detection have no faster form than the reference's.
  template <typename Kind>
  void operator()(const Kind& /*kind*/) const {
    const Bytes result = reference::Evaluate(operands_.tensors, operands_.op, operands_.inputs);
    std::copy(result.begin(), result.end(), operands_.output.begin());
  }

 private:
  static double Mix(double a, double b, double share) { return a + (b - a) * share; }

  template <typename Function>
  void Map(Function function) const {
    const Writer write(operands_);
    for (size_t i = 0, count = out_.elements(); i < count; ++i) write(i, function(input_[i]));
  }

  // Calls `visit(index, first element, step)` for each row along `axis`.
  template <typename Visit>
  void ForEachRow(int axis, Visit visit) const {
    const size_t step = Strides(in_.shape)[axis], size = in_.shape[axis];
    for (size_t row = 0, rows = in_.elements() / size; row < rows; ++row) {
      visit(row, row / step * step * size + row % step, step);
    }
  }

  // For each of the output's axes, and for at least one.
  std::vector<int64_t> BroadcastStrides(const Tensor& input) const {
    Shape shape = input.shape;
    shape.insert(shape.begin(), std::max(out_.rank(), 1) - input.rank(), 1);
    std::vector<int64_t> strides = Strides(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1;
    return strides;
  }

  const Operands& operands_;
  const Tensor& in_;
  const Tensor& out_;
  Reader input_;
};

}  // namespace

void Run(std::span<const Tensor> tensors, const Operator& op, std::span<const ByteView> inputs,
         ByteSpan output) {
  const Operands operands{tensors, op, inputs, output};
  if (!Move(operands)) std::visit(Runner(operands), op.kind);
}

}  // namespace rocket::cpu
