// SPDX-License-Identifier: MIT
// The names that a saved Program gives to each part. Released files depend on every one.
#pragma once

#include <array>

#include "userspace/program/program.h"

namespace rocket::saved {

template <typename T>
struct Tag {};

// In the order of the enumerators, or of the variant's alternatives.
constexpr auto Names(Tag<DataType>) {
  return std::array{"int8", "uint8", "int32", "float32", "int64", "float64", "bool"};
}
constexpr auto Names(Tag<Activation>) {
  return std::array{"none", "relu", "relu6", "relu_minus_1_to_1"};
}
constexpr auto Names(Tag<Unary::Function>) {
  return std::array{"abs",  "clip",      "elu",          "erf",          "exp",        "floor",
                    "gelu", "gelu_tanh", "hard_sigmoid", "hard_swish",   "leaky_relu", "log",
                    "mish", "negate",    "rsqrt",        "sigmoid",      "softplus",   "sqrt",
                    "tanh", "sine",      "cosine",       "round_to_half"};
}
constexpr auto Names(Tag<Binary::Function>) {
  return std::array{"add",     "subtract", "multiply",     "divide", "floor_divide",
                    "minimum", "maximum",  "power",        "prelu",  "squared_difference",
                    "equal",   "less",     "less_or_equal"};
}
constexpr auto Names(Tag<Reduce::Function>) {
  return std::array{"mean", "sum", "maximum", "minimum"};
}
constexpr auto Names(Tag<Operator::Kind>) {
  return std::array{"convolution", "average_pool", "convert", "reshape",   "softmax", "max_pool",
                    "cast",        "unary",        "lookup",  "binary",    "reduce",  "arg_max",
                    "concatenate", "slice",        "pad",     "transpose", "resize",  "gather",
                    "detect",      "matmul",       "norm",    "attention", "choose",  "halves"};
}
constexpr auto Names(Tag<Step>) {
  return std::array{"npu", "pack", "unpack", "cpu", "stage", "collect"};
}
constexpr auto Names(Tag<Precision>) { return std::array{"fp16", "int8", "int4"}; }
constexpr auto Names(Tag<Cores>) { return std::array{"one", "frames", "layers"}; }
constexpr auto Names(Tag<Normalization>) {
  return std::array{"whole_range", "none", "unit", "signed", "imagenet"};
}
constexpr auto Names(Tag<Pass>) { return std::array{"statistics", "trailing", "last"}; }

// Stands for the format that added a member, if a file of any format may leave the member out.
inline constexpr uint32_t kOptional = 0;

// Calls `f(name, member)` for each member of `x`, which may be const. A third argument is
// the format that added the member; in an older file it keeps its default.
template <typename X, typename F>
void Fields(X& x, F f) {
  using T = std::remove_const_t<X>;
  using std::is_same_v;
  // clang-format off
  if constexpr (is_same_v<T, Program>) {
    f("tensors", x.tensors); f("inputs", x.inputs); f("outputs", x.outputs);
    f("buffers", x.buffers); f("cubes", x.cubes); f("fills", x.fills); f("steps", x.steps);
    f("placements", x.placements); f("reuses_memory", x.reuses_memory);
    f("live_bytes", x.live_bytes); f("products", x.matmuls, 2);
    f("scratch_uses", x.scratch_uses, 2); f("foreign", x.foreign, 2); f("cores", x.cores, 3);
    f("normalization", x.normalization, 4); f("choices", x.choices, 4);
  } else if constexpr (is_same_v<T, StagedMatmul>) {
    f("left", x.left); f("right", x.right); f("transposed", x.transposed); f("output", x.output);
    f("layout", x.layout); f("biases", x.biases); f("activation", x.activation);
    f("right_scales", x.right_scales); f("staged_left", x.staged_left);
    f("staged_right", x.staged_right); f("sums", x.sums);
    f("left_terms", x.left_terms, 4); f("right_terms", x.right_terms, 4);
    f("weights", x.weights, 4);
  } else if constexpr (is_same_v<T, MatmulLayout>) {
    f("precision", x.precision); f("batch", x.shape.batch); f("rows", x.shape.rows);
    f("depth", x.shape.depth); f("columns", x.shape.columns); f("tile_rows", x.tile_rows);
    f("tile_depth", x.tile_depth); f("tile_columns", x.tile_columns);
  } else if constexpr (is_same_v<T, StageStep> || is_same_v<T, CollectStep>) {
    f("product", x.matmul);
  } else if constexpr (is_same_v<T, ScratchUse>) {
    f("input", x.input); f("scratch", x.scratch); f("output", x.output); f("affine", x.affine);
  } else if constexpr (is_same_v<T, Extent>) {
    f("start", x.start); f("size", x.size);
  } else if constexpr (is_same_v<T, Task::Role>) {
    f("use", x.use); f("pass", x.pass);
  } else if constexpr (is_same_v<T, Tensor>) {
    f("name", x.name); f("type", x.type); f("shape", x.shape); f("scales", x.quantization.scales);
    f("zero_points", x.quantization.zero_points); f("data", x.data);
    f("ties_to_even", x.quantization.ties_to_even, 4);
  } else if constexpr (is_same_v<T, BufferPlan>) {
    f("name", x.name); f("size", x.size); f("constants", x.constants);
  } else if constexpr (is_same_v<T, BufferRef>) {
    f("buffer", x.buffer); f("offset", x.offset);
  } else if constexpr (is_same_v<T, Cube>) {
    f("start", x.start); f("groups", x.layout.groups); f("group_stride", x.layout.group_stride);
    f("interleaved", x.layout.interleaved); f("shared", x.shared); f("padded", x.padded);
  } else if constexpr (is_same_v<T, Fill>) {
    f("start", x.start); f("size", x.size); f("value", x.value);
  } else if constexpr (is_same_v<T, NpuStep>) {
    f("tasks", x.tasks); f("chained", x.chained); f("beside", x.beside, 3);
  } else if constexpr (is_same_v<T, Task>) {
    f("blocks", x.blocks); f("words", x.words); f("relocations", x.relocations);
    f("role", x.role, 2); f("operator", x.op, 3);
  } else if constexpr (is_same_v<T, Task::Relocation>) {
    f("word", x.word); f("target", x.target);
  } else if constexpr (is_same_v<T, PackStep>) {
    f("tensor", x.tensor); f("gathering", x.gathering, 3);
  } else if constexpr (is_same_v<T, Gathering>) {
    f("source", x.source); f("window", x.window); f("as_unsigned", x.as_unsigned);
  } else if constexpr (is_same_v<T, UnpackStep>) {
    f("tensor", x.tensor);
  } else if constexpr (is_same_v<T, CpuStep>) {
    f("operator", x.op.kind); f("inputs", x.op.inputs); f("in_cubes", x.in_cubes);
    // The first output keeps the key that it had when there could be only one.
    TensorId first = x.op.outputs.empty() ? 0 : x.op.output();
    std::vector<TensorId> rest(x.op.outputs.begin() + !x.op.outputs.empty(), x.op.outputs.end());
    f("output", first); f("more_outputs", rest, kOptional);
    rest.insert(rest.begin(), first);
    if constexpr (!std::is_const_v<X>) x.op.outputs = rest;
  } else if constexpr (is_same_v<T, Placement>) {
    f("name", x.name); f("output", x.output); f("tasks", x.tasks); f("why_cpu", x.why_cpu);
    f("declined", x.declined); f("route", x.route); f("macs", x.macs); f("folded", x.folded);
    f("in_cubes", x.in_cubes); f("tolerance", x.tolerance, 2);
  } else if constexpr (is_same_v<T, Window>) {
    f("y", x.y); f("x", x.x);
  } else if constexpr (is_same_v<T, WindowAxis>) {
    f("kernel", x.kernel); f("stride", x.stride); f("dilation", x.dilation); f("pad", x.pad);
  } else if constexpr (is_same_v<T, Convolution>) {
    f("weights", x.weights); f("bias", x.bias); f("window", x.window); f("depthwise", x.depthwise);
    f("activation", x.activation); f("groups", x.groups); f("matrix", x.matrix, 2);
  } else if constexpr (is_same_v<T, AveragePool>) {
    f("window", x.window); f("activation", x.activation); f("counts_padding", x.counts_padding);
  } else if constexpr (is_same_v<T, MaxPool>) {
    f("window", x.window); f("activation", x.activation);
  } else if constexpr (is_same_v<T, Convert>) {
    f("guarded", x.guarded, 4);
  } else if constexpr (is_same_v<T, Softmax>) {
    f("beta", x.beta); f("axis", x.axis);
  } else if constexpr (is_same_v<T, Unary>) {
    f("function", x.function); f("a", x.a); f("b", x.b);
  } else if constexpr (is_same_v<T, Lookup>) {
    f("table", x.table);
  } else if constexpr (is_same_v<T, Binary>) {
    f("function", x.function); f("activation", x.activation);
  } else if constexpr (is_same_v<T, Reduce>) {
    f("function", x.function); f("axes", x.axes);
  } else if constexpr (is_same_v<T, ArgMax> || is_same_v<T, Concatenate>) {
    f("axis", x.axis);
  } else if constexpr (is_same_v<T, Slice>) {
    f("begin", x.begin); f("step", x.step); f("size", x.size);
  } else if constexpr (is_same_v<T, Pad>) {
    f("before", x.before); f("step", x.step); f("value", x.value);
  } else if constexpr (is_same_v<T, Transpose>) {
    f("order", x.order);
  } else if constexpr (is_same_v<T, Resize>) {
    f("linear", x.linear); f("y", x.y); f("x", x.x);
  } else if constexpr (is_same_v<T, Resize::Axis>) {
    f("origin", x.origin); f("step", x.step); f("picks", x.picks, 4);
  } else if constexpr (is_same_v<T, Gather>) {
    f("axis", x.axis); f("depth", x.depth);
  } else if constexpr (is_same_v<T, Detect>) {
    f("most", x.max_detections); f("classes", x.classes); f("most_of_a_class", x.max_per_class);
    f("least_score", x.score_threshold); f("most_overlap", x.iou_threshold);
    f("code_scales", x.code_scales);
  } else if constexpr (is_same_v<T, MatMul>) {
    f("transposed", x.transposed);
  } else if constexpr (is_same_v<T, Norm>) {
    f("centred", x.centred); f("epsilon", x.epsilon); f("gamma", x.gamma); f("beta", x.beta);
  } else if constexpr (is_same_v<T, Attention>) {
    f("scale", x.scale); f("keys_transposed", x.keys_transposed);
  } else {
    static_assert(std::is_empty_v<T>, "this type's members are not listed");
    (void)x; (void)f;
  }
  // clang-format on
}

}  // namespace rocket::saved
