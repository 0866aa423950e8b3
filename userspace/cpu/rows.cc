// SPDX-License-Identifier: MIT
// Operators that work on whole rows.
#include "userspace/cpu/operands.h"

namespace rocket::cpu {
namespace {

// Quantised values are summed as integers, which is exact. Floats take two passes, because a large
// mean would cancel the squares.
std::pair<double, double> MeanAndVariance(const Norm& norm, const Operands& operands,
                                          const Reader& input, size_t first) {
  const Tensor& in = operands.in();
  const int64_t count = in.channels();
  if (in.quantised() && count < 1 << 20) {
    const int zero_point = in.quantization.zero_point();
    int64_t sum = 0, squares = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int value = IntegerAt(in.type, operands.inputs[0], first + i) - zero_point;
      sum += norm.centred ? value : 0;
      squares += value * value;
    }
    const double unit = double{in.quantization.scale()} / count;
    return {sum / (1.0 * count) * in.quantization.scale(),
            (squares * count - sum * sum) * unit * unit};
  }
  double mean = 0, squares = 0;
  for (int64_t i = 0; norm.centred && i < count; ++i) mean += input[first + i];
  mean /= count;
  for (int64_t i = 0; i < count; ++i)
    squares += (input[first + i] - mean) * (input[first + i] - mean);
  return {mean, squares / count};
}

}  // namespace

void Compute(const Norm& norm, const Operands& operands) {
  const Reader input(operands);
  const Writer write(operands);
  const size_t channels = norm.gamma.size();
  for (size_t first = 0, count = operands.in().elements(); first < count; first += channels) {
    const auto [mean, variance] = MeanAndVariance(norm, operands, input, first);
    const double factor = 1 / std::sqrt(variance + norm.epsilon);
    for (size_t i = 0; i < channels; ++i) {
      write(first + i, (input[first + i] - mean) * factor * norm.gamma[i] + norm.beta[i]);
    }
  }
}

void Compute(const Softmax& softmax, const Operands& operands) {
  const Tensor& in = operands.in();
  const int axis = softmax.axis < 0 ? in.rank() - 1 : softmax.axis;
  const size_t last = operands.inputs.size() - 1, step = Strides(in.shape)[axis],
               channels = in.channels();
  const Reader input(operands), mask(operands, last);
  const Broadcaster spread(operands.in(last), in.shape);
  const Writer write(operands);
  std::vector<double> row(in.shape[axis]);
  for (size_t index = 0, rows = in.elements() / row.size(); index < rows; ++index) {
    const size_t first = index / step * step * row.size() + index % step;
    for (size_t i = 0; i < row.size(); ++i) row[i] = softmax.beta * input[first + i * step];
    for (size_t i = 0, start = 0; last > 0 && i < row.size(); ++i) {
      const size_t at = first + i * step, channel = at % channels;
      if (i == 0 || step > 1 || channel == 0) start = spread.RowStart(at / channels);
      row[i] += mask[start + channel * spread.step()];
    }
    const double largest = std::ranges::max(row);
    double total = 0;
    for (double& value : row) total += value = std::exp(value - largest);
    for (size_t i = 0; i < row.size(); ++i) write(first + i * step, row[i] / total);
  }
}

void Compute(const MatMul& product, const Operands& operands) {
  const MatmulShape shape = MatmulShapeOf(operands.in(), operands.in(1), product.transposed);
  const size_t depth = shape.depth, columns = shape.columns;
  const Reader left(operands), right(operands, 1);
  const Writer write(operands);
  std::vector<double> row(depth), kernels(columns * depth);
  for (size_t m = 0; m < size_t{1} * shape.batch * shape.rows; ++m) {
    for (size_t i = 0; m % shape.rows == 0 && i < kernels.size(); ++i) {
      kernels[product.transposed ? i : i % columns * depth + i / columns] =
          right[m / shape.rows * kernels.size() + i];
    }
    for (size_t k = 0; k < depth; ++k) row[k] = left[m * depth + k];
    for (size_t n = 0; n < columns; ++n)
      write(m * columns + n, Dot<double>(row.data(), &kernels[n * depth], depth));
  }
}

}  // namespace rocket::cpu
