// SPDX-License-Identifier: MIT
// The names that a saved Program gives to each part. Released files depend on every one.
#pragma once

#include <array>

#include "userspace/program/program.h"

namespace rocket::saved {

template <typename T>
struct Tag {};

// Each list is in the order of the enumerators, or of the variant's alternatives.
constexpr auto Names(Tag<DataType>) {
  return std::array{"int8", "uint8",   "int32", "float32", "int64",  "float64",
                    "bool", "float16", "int16", "uint16",  "uint32", "uint64"};
}
// The enums among operators' attributes bring their own names.
template <typename Enum>
constexpr auto Names(Tag<Enum>) -> decltype(SavedNames(Enum())) {
  return SavedNames(Enum());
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
    f("source", x.source, 5); f("wide", x.wide, 5);
  } else if constexpr (is_same_v<T, StagedMatmul>) {
    f("left", x.left); f("right", x.right); f("transposed", x.transposed); f("output", x.output);
    f("layout", x.layout); f("biases", x.biases); f("activation", x.activation);
    f("right_scales", x.right_scales); f("staged_left", x.staged_left);
    f("staged_right", x.staged_right); f("sums", x.sums);
    f("left_terms", x.left_terms, 4); f("right_terms", x.right_terms, 4);
    f("weights", x.weights, 4); f("rotated", x.rotated, 6);
    f("softmax_beta", x.softmax_beta, kOptional);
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
    f("planar", x.planar, 5);
  } else if constexpr (is_same_v<T, UnpackStep>) {
    f("tensor", x.tensor); f("planar", x.planar, 5);
  } else if constexpr (is_same_v<T, CpuStep>) {
    Fields(x.op, f); f("in_cubes", x.in_cubes);
  } else if constexpr (is_same_v<T, Graph>) {
    f("tensors", x.tensors); f("operators", x.operators); f("inputs", x.inputs);
    f("outputs", x.outputs);
  } else if constexpr (is_same_v<T, Operator>) {
    f("operator", x.kind); f("inputs", x.inputs);
    // The first output keeps the key that it had when there could be only one.
    TensorId first = x.outputs.empty() ? 0 : x.output();
    std::vector<TensorId> rest(x.outputs.begin() + !x.outputs.empty(), x.outputs.end());
    f("output", first); f("more_outputs", rest, kOptional);
    rest.insert(rest.begin(), first);
    if constexpr (!std::is_const_v<X>) x.outputs = rest;
  } else if constexpr (is_same_v<T, Placement>) {
    f("name", x.name); f("output", x.output); f("tasks", x.tasks); f("why_cpu", x.why_cpu);
    f("declined", x.declined); f("route", x.route); f("macs", x.macs); f("folded", x.folded);
    f("in_cubes", x.in_cubes); f("tolerance", x.tolerance, 2); f("half", x.half, 5);
  } else if constexpr (requires { T::Attributes(x, f); }) {
    T::Attributes(x, f);
  } else {
    static_assert(std::is_empty_v<T>, "this type's members are not listed");
    (void)x; (void)f;
  }
  // clang-format on
}

}  // namespace rocket::saved
