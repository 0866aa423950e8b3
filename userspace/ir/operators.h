// SPDX-License-Identifier: MIT
// What a network's steps do. Unless its comment says otherwise, an operator is defined on real
// values, so each of its tensors may have any type and quantisation. Where all of its inputs are
// plain integers it is exact, and wraps around as they do.
#pragma once

#include <cmath>
#include <optional>
#include <variant>
#include <vector>

#include "userspace/ir/tensor.h"

namespace rocket {

using TensorId = int;

enum class Activation { kNone, kRelu, kRelu6, kReluMinus1To1 };

double Activate(Activation activation, double real);

// The stored values that `activation` lets into an eight-bit `output`.
Range ActivationRange(Activation activation, const Tensor& output);

// How a window moves along one axis. The output's size says where it stops.
struct WindowAxis {
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;  // Before the first element.

  int64_t span() const { return int64_t{kernel - 1} * dilation + 1; }
  // How far the last of `outputs` windows reaches past `inputs` elements; negative if it is short.
  int64_t Overhang(int inputs, int outputs) const {
    return int64_t{outputs - 1} * stride + span() - pad - inputs;
  }
  // Whether each window starts before the input's end, and ends after its start.
  bool Touches(int inputs, int outputs) const {
    return pad >= 0 && pad < span() && Overhang(inputs, outputs) < span();
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;
};

// Whether any window reaches outside the input.
bool IsPadded(const Window& window, const Tensor& input, const Tensor& output);

enum class Padding { kValid, kSame };

// Sets `axis.pad` by TensorFlow's rule, and returns the output size.
int ApplyPadding(Padding padding, int inputs, WindowAxis& axis);

// The input and the weights are both quantised, or both float. On tensors of other than four
// dimensions, this is a 1-D convolution or a fully connected layer.
struct Convolution {
  // [output channels, height, width, input channels of a group], or if depthwise [1, height, width,
  // output channels], each input channel feeding a run of output channels.
  TensorId weights;
  // Real values in float32. With quantised weights it may be int32, in units of the input's scale
  // times the weights', which is the only form that the NPU can add.
  std::optional<TensorId> bias;
  Window window;
  bool depthwise = false;
  Activation activation = Activation::kNone;
  int groups = 1;       // Not for a depthwise one.
  bool matrix = false;  // The model calls it a matrix product, whatever its tensors' rank.
};

struct AveragePool {
  Window window;
  Activation activation = Activation::kNone;
  bool counts_padding = false;  // As zeros. Else it does not count towards the average.
};

struct MaxPool {
  Window window;
  Activation activation = Activation::kNone;
};

// The same real values in another type or quantisation.
struct Convert {
  // The output's range comes from samples. An input far outside it is an Error, and is not clipped.
  bool guarded = false;
};

// The same stored numbers, whatever they stood for, cut towards zero and wrapped for an integer
// type.
struct Cast {};

// The same bytes.
struct Reshape {};

// Of `beta` times the input. A second input is a mask, which is broadcast and added to that.
struct Softmax {
  float beta = 1;
  int axis = -1;  // -1 is the last.
};

struct Unary {
  enum class Function {
    kAbs,
    kClip,  // To between `a` and `b`.
    kElu,   // With the factor `a`.
    kErf,
    kExp,
    kFloor,
    kGelu,
    kGeluTanh,
    kHardSigmoid,  // Of a * x + b.
    kHardSwish,
    kLeakyRelu,  // With the slope `a`.
    kLog,
    kMish,
    kNegate,
    kRsqrt,
    kSigmoid,
    kSoftplus,
    kSqrt,
    kTanh,
    kSine,
    kCosine,
    kRoundToHalf,  // To the nearest value that float16 holds.
  };

  Function function;
  float a = 0;
  float b = 0;

  double operator()(double x) const;
};

// From eight bits to eight bits: entry `i` is the output for the input byte `i`.
struct Lookup {
  Bytes table;
};

// With NumPy's broadcasting.
struct Binary {
  enum class Function {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kFloorDivide,
    kMinimum,
    kMaximum,
    kPower,
    kPrelu,
    kSquaredDifference,
    // These give 0 or 1.
    kEqual,
    kLess,
    kLessOrEqual,
  };

  Function function;
  Activation activation = Activation::kNone;

  double operator()(double x, double y) const;
  // With the activation, which sees the result wrapped to `type`. A division by zero is an Error.
  int64_t OnIntegers(int64_t x, int64_t y, DataType type) const;
};

// The larger or the smaller of two, and NaN if either is.
inline double Maximum(double x, double y) { return x > y || std::isnan(x) ? x : y; }
inline double Minimum(double x, double y) { return x < y || std::isnan(x) ? x : y; }

// The output may keep or drop the reduced axes.
struct Reduce {
  enum class Function { kMean, kSum, kMaximum, kMinimum };

  Function function;
  std::vector<int> axes;  // Rising.
};

// The first of equal values wins. The output may keep or drop the axis.
struct ArgMax {
  int axis;
};

struct Concatenate {
  int axis;
};

// Each has an entry for each axis of the input. The output is `size`, in any shape. A step of 0
// repeats an element, which is how a tensor is broadcast.
struct Slice {
  Shape begin;
  Shape step;
  Shape size;
};

// Along each axis, input element i goes to `before` + i * `step`, if the output has that place.
// Every other place gets `value`, or the one element of a second input.
struct Pad {
  Shape before;
  Shape step;
  float value = 0;
};

// Output axis i is input axis `order[i]`.
struct Transpose {
  std::vector<int> order;
};

// Of a feature map's height and width.
struct Resize {
  // Output element i lies at input position `origin` + i * `step`, or the nearest inside the input.
  struct Axis {
    double origin;
    double step;
    std::vector<int> picks;  // If there are any, these are the positions instead.

    double Position(int i, int inputs) const;
  };

  bool linear;  // Else it takes the element at the position's floor.
  Axis y;
  Axis x;
};

// The second input holds indices, of which a negative one counts from the end. Each run of `depth`
// of them picks a place along that many axes, from `axis` on.
struct Gather {
  int axis;
  int depth;
};

// SSD's decoding and non-maximum suppression. The inputs are box codes [1, n, 4 or more], scores
// [1, n, `classes`, perhaps after one for the background] and anchors [n, 4]. The output holds
// `max_detections` boxes (top, left, bottom, right), as many classes and scores, and then their
// count.
struct Detect {
  int max_detections;
  int classes;
  int max_per_class;  // 0 if each box competes once, as its best class.
  float score_threshold;
  float iou_threshold;
  std::vector<float> code_scales;  // Of y, x, height and width.
};

// How the NPU holds a matmul's second operand. The first is int8 with int8, and else fp16.
enum class Precision { kFp16, kInt8, kInt4 };

// Of [..., M, K] and [..., K, N]. The second holds a matrix for each of the first's, or just one.
// The output has the elements of [..., M, N], in any shape.
struct MatMul {
  // The caller packs the second operand into the NPU's memory ahead of the runs, in this form.
  struct Packing {
    Precision precision;
    int group;  // So many values along K share a scale. With 0, as many as a task can take do.
  };

  bool transposed = false;         // The second is [..., N, K].
  std::optional<Packing> packing;  // Only the matmul API sets it, and it is never saved.
};

// LayerNorm along the last axis, or RMSNorm if it is not `centred`.
struct Norm {
  // What calibration saw of the rows, in real values, after any centring.
  struct Spread {
    float min_deviation;  // Constant rows do not count.
    float max_deviation;
    float max_distance;  // Of one element.
  };

  bool centred;
  float epsilon;
  std::vector<float> gamma;  // One for each channel, like the next.
  std::vector<float> beta;
  std::optional<Spread> spread;
};

// softmax(scale * queries * keys + mask) * values. The inputs are in that order, but for the mask,
// which is last or left out.
struct Attention {
  float scale;
  bool keys_transposed;  // As in MatMul.
};

// The second input where the first is not 0, and else the third, with NumPy's broadcasting.
struct Where {};

// Between floats and fp16, either way. The fp16 side is int8, with two elements for each float.
struct Halves {};

struct Operator {
  using Kind =
      std::variant<Convolution, AveragePool, Convert, Reshape, Softmax, MaxPool, Cast, Unary,
                   Lookup, Binary, Reduce, ArgMax, Concatenate, Slice, Pad, Transpose, Resize,
                   Gather, Detect, MatMul, Norm, Attention, Where, Halves>;

  Kind kind;
  std::vector<TensorId> inputs;  // Weights and biases are not listed.
  std::vector<TensorId> outputs;

  // The first output, which for most operators is the only one.
  TensorId output() const { return outputs[0]; }

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&kind);
  }
};

const char* Name(const Operator& op);

// The inputs, and then any weights and bias.
std::vector<TensorId> TensorsRead(const Operator& op);

}  // namespace rocket
