// SPDX-License-Identifier: MIT
// The memory layouts that LiteRT and TensorFlow Lite share with an external delegate. No package of
// Debian 12 has their headers. The tests check these against a real interpreter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace rocket::litert {

enum class Status : int { kOk = 0, kError = 1 };
enum class Type : int {
  kFloat32 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kInt8 = 9,
  kFloat16 = 10
};
enum class Allocation : int { kConstant = 1, kArena = 2, kDynamic = 4, kFolded = 5, kCustom = 6 };
enum class QuantizationKind : int { kNone = 0, kAffine = 1 };
enum class PaddingKind : int { kSame = 1, kValid = 2 };

// The elements follow the count.
template <typename T>
struct List {
  int count;

  std::span<const T> items() const {
    return {reinterpret_cast<const T*>(this + 1), static_cast<size_t>(count)};
  }
};

struct Affine {
  const List<float>* scales;
  const List<int>* zero_points;
  int32_t axis;
};

struct SparseLevel {
  int format;  // It is 0 for a level that has every index.
  int dense_size;
  const List<int>* starts;
  const List<int>* indices;
};

struct Sparsity {
  const List<int>* order;
  const List<int>* blocked_axes;
  const SparseLevel* levels;
  int level_count;
};

struct Tensor {
  Type type;
  uint8_t* data;
  const List<int>* shape;
  float scale;
  int32_t zero_point;
  Allocation allocation;
  size_t bytes;
  const void* owner;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool stale;
  bool variable;
  QuantizationKind quantization;
  const Affine* affine;
  const Sparsity* sparsity;
  const List<int>* signature;
};

// Tensors are an array, so their size matters.
static_assert(sizeof(Tensor) == 112);

// Only the first members are declared.
struct Node {
  const List<int>* inputs;
  const List<int>* outputs;
  const List<int>* intermediates;
  const List<int>* temporaries;
  void* user_data;
  const void* parameters;
  const uint8_t* custom_options;
  int custom_options_size;
};

struct Context;

struct Registration {
  void* (*init)(Context*, const char* buffer, size_t);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  void* profiling_string;
  int32_t code;
  const char* custom_name;
  int version;
  // Later releases add members, which may be zero. A callee reads only as many as it knows.
  uint64_t later[8];
};

// With this flag, the interpreter offers its nodes before it has prepared them. Without it, one
// that only the default delegate knows, or a size that is computed, would fail the whole model.
inline constexpr int64_t kAllowsDynamicTensors = 1;

struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* buffer_handle_functions[3];
  int64_t flags;
  uint64_t later[8];  // Later releases add members, which may be zero.
};

struct Partition {
  Delegate* delegate;
  const List<int>* nodes;
  const List<int>* inputs;
  const List<int>* outputs;
};

// Only the first members are declared.
struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, const List<int>** plan);
  Tensor* tensors;
  void* implementation;
  Status (*resize_tensor)(Context*, Tensor*, List<int>* shape);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const List<int>* nodes, Delegate*);
  int threads;
  void* external_context_functions[2];
  bool allows_half_precision;
  void* profiler;
  void* allocation_functions[4];
  void* resize_tensor_explicitly;
  Status (*preview_partitions)(Context*, const List<int>* nodes, Partition**, int* count);
};

// The parameters of operators. Several have only an activation, or one number.

struct ConvParameters {
  PaddingKind padding;
  int stride_x, stride_y, activation, dilation_x, dilation_y;
};

struct DepthwiseParameters {
  PaddingKind padding;
  int stride_x, stride_y, multiplier, activation, dilation_x, dilation_y;
};

struct PoolParameters {
  PaddingKind padding;
  int stride_x, stride_y, kernel_x, kernel_y, activation;
};

struct TransposedParameters {
  PaddingKind padding;
  int stride_x, stride_y, activation;
};

struct DenseParameters {
  int activation, weights_format;
  bool keeps_dimensions;
};

// A reshape's new shape, or the axes of a squeeze.
struct SizesParameters {
  int sizes[8];
  int count;
};

struct JoinParameters {
  int axis, activation;
};

struct ResizeParameters {
  bool align_corners, half_pixel;
};

struct ProductParameters {
  bool flip_left, flip_right;
};

struct StridedParameters {
  int begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
  bool offset;
};

}  // namespace rocket::litert
