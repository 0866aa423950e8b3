// SPDX-License-Identifier: MIT
#include "userspace/ir/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "userspace/base/error.h"
#include "userspace/base/half.h"
#include "userspace/ir/affine.h"
#include "userspace/ir/detect.h"
#include "userspace/ir/matrices.h"

namespace rocket::reference {
namespace {

using Place = std::vector<int>;
using Evaluation = std::vector<Bytes> (*)(std::span<const Tensor>, const Operator&,
                                          std::span<const ByteView>);

size_t IndexOf(const Place& place, const Shape& shape) {
  size_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + place[axis];
  return index;
}

// Moves to the next place of `shape`. After the last it is at the first again, and returns false.
bool Advance(Place& place, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++place[axis] < shape[axis]) return true;
    place[axis] = 0;
  }
  return false;
}

struct Evaluator {
  std::span<const Tensor> tensors;
  const Operator& op;
  std::span<const ByteView> data;
  const Tensor& in = tensors[op.inputs[0]];
  const Tensor& out = tensors[op.output()];

  const Tensor& Input(size_t input) const { return tensors[op.inputs[input]]; }
  double Real(size_t index, size_t input = 0) const {
    return RealAt(Input(input), data[input], index);
  }
  int64_t Integer(size_t index, size_t input = 0) const {
    return Int64At(Input(input).type, data[input], index);
  }
  bool OfIntegers() const { return IsOfIntegers(tensors, op); }

  // The index of the input's element that is broadcast to `place`.
  size_t Broadcast(size_t input, const Place& place) const {
    const Shape& shape = Input(input).shape;
    size_t index = 0, axis = place.size() - shape.size();
    for (const int size : shape) index = index * size + place[axis++] % size;
    return index;
  }

  // Output element i is `value(i)`, which is a real value if it is a double, and else an integer.
  template <typename Value>
  Bytes Each(Value value, Activation activation = Activation::kNone) const {
    Bytes result(out.bytes());
    for (size_t i = 0, count = out.elements(); i < count; ++i) {
      if constexpr (std::is_floating_point_v<decltype(value(i))>) {
        StoreReal(out, result, i, Activate(activation, value(i)));
      } else {
        StoreInt64(out.type, result, i, value(i));
      }
    }
    return result;
  }

  // The output's elements are `value(place)` for each place of `shape`.
  template <typename Value>
  Bytes EachPlace(const Shape& shape, Value value,
                  Activation activation = Activation::kNone) const {
    Place place(shape.size());
    return Each(
        [&](size_t) {
          const auto element = value(place);
          Advance(place, shape);
          return element;
        },
        activation);
  }

  // One element of one of the inputs.
  struct Source {
    size_t index;
    size_t input = 0;
  };

  // For operators that only move elements: `source(place)` says which one goes to each place.
  template <typename Find>
  Bytes Moved(const Shape& shape, Find source) const {
    if (OfIntegers()) {
      return EachPlace(shape, [&](const Place& place) {
        const Source from = source(place);
        return Integer(from.index, from.input);
      });
    }
    return EachPlace(shape, [&](const Place& place) {
      const Source from = source(place);
      return Real(from.index, from.input);
    });
  }

  // Calls `visit(tap, index of the input pixel's channel 0)` for each tap inside the input.
  template <typename Visit>
  void ForEachTap(const Window& window, size_t pixel, Visit visit) const {
    const int64_t height = in.height(), width = in.width(), channels = in.channels();
    const int64_t image = pixel / out.pixels();
    const int64_t top = pixel / out.width() % out.height() * window.y.stride - window.y.pad;
    const int64_t left = pixel % out.width() * window.x.stride - window.x.pad;
    for (int ky = 0; ky < window.y.kernel; ++ky) {
      for (int kx = 0; kx < window.x.kernel; ++kx) {
        const int64_t y = top + ky * window.y.dilation;
        const int64_t x = left + kx * window.x.dilation;
        if (y < 0 || y >= height || x < 0 || x >= width) continue;
        visit(ky * window.x.kernel + kx, ((image * height + y) * width + x) * channels);
      }
    }
  }

  // Output element `i` without its bias: the sum of `product(input index, weight index)`.
  template <typename Sum, typename Multiply>
  Sum WindowSum(const Convolution& conv, size_t i, Multiply product) const {
    const size_t channels = out.channels();
    const size_t channel = i % channels;
    const size_t groups = conv.depthwise ? in.channels() : conv.groups;
    const size_t depth = in.channels() / groups;
    const size_t first = channel / (channels / groups) * depth;
    const size_t taps = conv.window.y.kernel * conv.window.x.kernel;
    Sum sum = 0;
    ForEachTap(conv.window, i / channels, [&](size_t tap, size_t pixel) {
      const size_t row = conv.depthwise ? tap * channels + channel : (channel * taps + tap) * depth;
      for (size_t c = 0; c < depth; ++c) sum += product(pixel + first + c, row + c);
    });
    return sum;
  }

  Bytes operator()(const Convolution& conv) const {
    const Tensor& weights = tensors[conv.weights];
    const std::vector<double> biases = RealBiases(tensors, op.inputs[0], conv);
    const auto bias = [&](size_t i) { return conv.bias ? biases[i % biases.size()] : 0; };
    const auto of_floats = [&](size_t i) {
      return bias(i) + WindowSum<double>(conv, i, [&](size_t x, size_t w) {
               return double{Load<float>(data[0], x * 4)} * Load<float>(weights.data, w * 4);
             });
    };
    if (!weights.quantised()) return Each(of_floats, conv.activation);

    // With its top bit flipped, an int8 reads as a uint8 that is 128 greater.
    const int x_flip = -RangeOf(in.type).min, w_flip = -RangeOf(weights.type).min;
    const int x_zero = in.quantization.zero_point() + x_flip;
    const auto of_integers = [&](size_t i) {
      const int channel = i % out.channels();
      const int w_zero = weights.quantization.zero_point(channel) + w_flip;
      const auto sum = WindowSum<int64_t>(conv, i, [&](size_t x, size_t w) {
        return ((data[0][x] ^ x_flip) - x_zero) * ((weights.data[w] ^ w_flip) - w_zero);
      });
      return sum * (double{in.quantization.scale()} * weights.quantization.scale(channel)) +
             bias(i);
    };
    return Each(of_integers, conv.activation);
  }

  Bytes operator()(const AveragePool& pool) const {
    return Each(
        [&](size_t i) {
          double sum = 0;
          int count = 0;
          ForEachTap(pool.window, i / out.channels(), [&](size_t, size_t pixel) {
            sum += Real(pixel + i % out.channels());
            ++count;
          });
          return sum / (pool.counts_padding ? pool.window.y.kernel * pool.window.x.kernel : count);
        },
        pool.activation);
  }

  Bytes operator()(const MaxPool& pool) const {
    return Each(
        [&](size_t i) {
          double largest = -HUGE_VAL;
          ForEachTap(pool.window, i / out.channels(), [&](size_t, size_t pixel) {
            largest = Maximum(largest, Real(pixel + i % out.channels()));
          });
          return largest;
        },
        pool.activation);
  }

  Bytes operator()(const Convert&) const {
    return Each([&](size_t i) { return Real(i); });
  }

  Bytes operator()(const Cast&) const {
    if (IsFloat(in.type) && IsEightBit(out.type)) {
      // ONNX leaves a value out of range open. ONNX Runtime keeps its low bits.
      return Each([&](size_t i) -> int64_t {
        return std::isnan(Real(i)) ? 0 : std::clamp(Real(i), -0x1p62, 0x1p62);
      });
    }
    if (IsFloat(in.type)) return Each([&](size_t i) { return Real(i); });
    if (!IsFloat(out.type)) return Each([&](size_t i) { return Integer(i); });
    // Going through a double would round an int64 twice.
    if (out.type == DataType::kFloat32) return Each([&](size_t i) -> float { return Integer(i); });
    return Each([&](size_t i) -> double { return Integer(i); });
  }

  Bytes operator()(const Reshape&) const { return ToBytes(data[0]); }

  Bytes operator()(const Softmax& softmax) const {
    const int axis = softmax.axis < 0 ? in.rank() - 1 : softmax.axis;
    const size_t step = Strides(in.shape)[axis], end = in.shape[axis] * step;
    std::vector<double> values(in.elements());
    for (size_t i = 0; i < values.size(); ++i) values[i] = softmax.beta * Real(i);
    Place place(in.rank());
    for (size_t i = 0; data.size() > 1 && i < values.size(); ++i, Advance(place, in.shape)) {
      values[i] += Real(Broadcast(1, place), 1);
    }
    for (size_t first = 0; first < values.size(); ++first) {
      if (first % end >= step) continue;
      double* const row = &values[first];
      double largest = -HUGE_VAL, total = 0;
      for (size_t i = 0; i < end; i += step) largest = std::max(largest, row[i]);
      for (size_t i = 0; i < end; i += step) total += std::exp(row[i] - largest);
      for (size_t i = 0; i < end; i += step) row[i] = std::exp(row[i] - largest) / total;
    }
    return Each([&](size_t i) { return values[i]; });
  }

  Bytes operator()(const Unary& unary) const {
    const bool negates = unary.function == Unary::Function::kNegate;
    if (!OfIntegers() || (!negates && unary.function != Unary::Function::kAbs))
      return Each([&](size_t i) { return unary(Real(i)); });
    return Each([&](size_t i) {
      const uint64_t value = Integer(i);
      return negates || Integer(i) < 0 ? -value : value;
    });
  }

  Bytes operator()(const Lookup& lookup) const {
    Bytes result = ToBytes(data[0]);
    for (uint8_t& byte : result) byte = lookup.table[byte];
    return result;
  }

  Bytes operator()(const Binary& binary) const {
    if (OfIntegers()) {
      return EachPlace(out.shape, [&](const Place& at) {
        return binary.OnIntegers(Integer(Broadcast(0, at)), Integer(Broadcast(1, at), 1), out.type);
      });
    }
    return EachPlace(
        out.shape,
        [&](const Place& at) { return binary(Real(Broadcast(0, at)), Real(Broadcast(1, at), 1)); },
        binary.activation);
  }

  Bytes operator()(const Halves&) const {
    if (out.type == DataType::kFloat32)
      return Each([&](size_t i) { return FromHalf(Load<uint16_t>(data[0], 2 * i)); });
    Bytes result(out.bytes());
    for (size_t i = 0; i < result.size(); i += 2)
      Store(result, i, ToHalf(Load<float>(data[0], 2 * i)));
    return result;
  }

  Bytes operator()(const Where&) const {
    return Moved(out.shape, [&](const Place& at) {
      const size_t input = Real(Broadcast(0, at)) != 0 ? 1 : 2;
      return Source{Broadcast(input, at), input};
    });
  }

  Bytes operator()(const MatMul& product) const {
    const MatmulShape shape = MatmulShapeOf(in, Input(1), product.transposed);
    const size_t depth = shape.depth, columns = shape.columns;
    return Each([&](size_t i) {
      const size_t row = i / columns, column = i % columns,
                   first = row / shape.rows * depth * columns;
      double sum = 0;
      for (size_t k = 0; k < depth; ++k) {
        sum += Real(row * depth + k) *
               Real(first + (product.transposed ? column * depth + k : k * columns + column), 1);
      }
      return sum;
    });
  }

  Bytes operator()(const Norm& norm) const {
    const size_t channels = in.channels();
    double mean = 0, variance = 0;
    return Each([&](size_t i) {
      const size_t channel = i % channels;
      if (channel == 0) {
        mean = variance = 0;
        for (size_t c = 0; norm.centred && c < channels; ++c) mean += Real(i + c);
        mean /= channels;
        for (size_t c = 0; c < channels; ++c)
          variance += std::pow(Real(i + c) - mean, 2) / channels;
      }
      return (Real(i) - mean) / std::sqrt(variance + norm.epsilon) * norm.gamma[channel] +
             norm.beta[channel];
    });
  }

  Bytes operator()(const Attention&) const {
    return EvaluateAttention(tensors, op, data, static_cast<Evaluation>(Evaluate));
  }

  // Each output element is `summary` of the values along `axes`, which it gets as Numbers.
  template <typename Number, typename Summary>
  Bytes Reduced(const std::vector<int>& axes, Summary summary) const {
    Shape kept = in.shape, reduced(in.rank(), 1);
    for (const int axis : axes) std::swap(kept[axis], reduced[axis]);
    std::vector<Number> values;
    Place offset(in.rank());
    return EachPlace(kept, [&](const Place& place) {
      values.clear();
      do {
        const size_t index = IndexOf(place, in.shape) + IndexOf(offset, in.shape);
        if constexpr (std::is_floating_point_v<Number>) {
          values.push_back(Real(index));
        } else {
          values.push_back(Integer(index));
        }
      } while (Advance(offset, reduced));
      return summary(values);
    });
  }

  Bytes operator()(const Reduce& reduce) const {
    using Function = Reduce::Function;
    if (OfIntegers()) {
      return Reduced<int64_t>(reduce.axes, [&](const std::vector<int64_t>& values) -> int64_t {
        if (reduce.function == Function::kMaximum) return std::ranges::max(values);
        if (reduce.function == Function::kMinimum) return std::ranges::min(values);
        const __int128 sum = std::accumulate(values.begin(), values.end(), __int128{0});
        return reduce.function == Function::kSum ? sum : sum / std::ssize(values);
      });
    }
    return Reduced<double>(reduce.axes, [&](const std::vector<double>& values) {
      double sum = 0, least = HUGE_VAL, largest = -HUGE_VAL;
      for (const double value : values) {
        sum += value;
        least = Minimum(least, value);
        largest = Maximum(largest, value);
      }
      if (reduce.function == Function::kMaximum) return largest;
      if (reduce.function == Function::kMinimum) return least;
      return reduce.function == Function::kSum ? sum : sum / values.size();
    });
  }

  Bytes operator()(const ArgMax& arg_max) const {
    const auto best = [](const auto& values) {
      return std::max_element(values.begin(), values.end()) - values.begin();
    };
    return OfIntegers() ? Reduced<int64_t>({arg_max.axis}, best)
                        : Reduced<double>({arg_max.axis}, best);
  }

  Bytes operator()(const Concatenate& join) const {
    return Moved(out.shape, [&](Place place) {
      size_t input = 0;
      int& at = place[join.axis];
      while (at >= Input(input).shape[join.axis]) at -= Input(input++).shape[join.axis];
      return Source{IndexOf(place, Input(input).shape), input};
    });
  }

  Bytes operator()(const Slice& slice) const {
    return Moved(slice.size, [&](Place place) {
      for (int i = 0; i < in.rank(); ++i) place[i] = slice.begin[i] + place[i] * slice.step[i];
      return Source{IndexOf(place, in.shape)};
    });
  }

  Bytes operator()(const Pad& pad) const {
    const auto source = [&](Place place) {
      for (int i = 0; i < in.rank(); ++i) {
        const int64_t at = int64_t{place[i]} - pad.before[i];
        if (at < 0 || at % pad.step[i] != 0 || at / pad.step[i] >= in.shape[i]) return Source{0, 1};
        place[i] = at / pad.step[i];
      }
      return Source{IndexOf(place, in.shape)};
    };
    if (data.size() > 1) return Moved(out.shape, source);
    return EachPlace(out.shape, [&](const Place& place) -> double {
      const Source from = source(place);
      return from.input == 0 ? Real(from.index) : pad.value;
    });
  }

  Bytes operator()(const Transpose& transpose) const {
    Place source(in.rank());
    return Moved(out.shape, [&](const Place& place) {
      for (int i = 0; i < in.rank(); ++i) source[transpose.order[i]] = place[i];
      return Source{IndexOf(source, in.shape)};
    });
  }

  Bytes operator()(const Resize& resize) const {
    const int height = in.height(), width = in.width();
    return EachPlace(out.shape, [&](const Place& place) {
      const double y = resize.y.Position(place[1], height), x = resize.x.Position(place[2], width);
      const auto at = [&](size_t row, size_t column) {
        return Real(((place[0] * height + row) * width + column) * in.channels() + place[3]);
      };
      if (!resize.linear) return at(y, x);
      const auto along = [&](int row) {
        return std::lerp(at(row, x), at(row, std::ceil(x)), x - std::floor(x));
      };
      return std::lerp(along(y), along(std::ceil(y)), y - std::floor(y));
    });
  }

  Bytes operator()(const Gather& gather) const {
    const std::span<const int> sizes = in.shape;
    const size_t inner = ElementCount(sizes.subspan(gather.axis + gather.depth));
    const size_t picks = Input(1).elements() / gather.depth;
    return Moved({static_cast<int>(out.elements())}, [&](const Place& place) {
      const size_t i = place[0];
      size_t index = i / inner / picks;
      for (int d = 0; d < gather.depth; ++d) {
        const int size = sizes[gather.axis + d];
        const double pick = Real(i / inner % picks * gather.depth + d, 1);
        Require(pick >= -size && pick < size, "'{}' holds the index {}, for an axis of {}",
                Input(1).name, pick, size);
        index = index * size + static_cast<size_t>(pick < 0 ? pick + size : pick);
      }
      return Source{index * inner + i % inner};
    });
  }

  Bytes operator()(const Detect& detect) const {
    return ToBytes(
        Detections(detect, {Input(0), data[0]}, {Input(1), data[1]}, {Input(2), data[2]}));
  }
};

}  // namespace

std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs) {
  std::vector<Bytes> results;
  results.push_back(std::visit(Evaluator{tensors, op, inputs}, op.kind));
  return results;
}

}  // namespace rocket::reference
