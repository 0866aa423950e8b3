// SPDX-License-Identifier: MIT
// A compiled network. It is plain data that belongs to no device, so each address in it is a buffer
// and an offset.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "userspace/hw/chip.h"
#include "userspace/ir/cube.h"
#include "userspace/ir/graph.h"
#include "userspace/ir/matmul_layout.h"
#include "userspace/program/cores.h"
#include "userspace/program/normalization.h"

namespace rocket {

// A Program may fill half of the NPU's address space.
inline constexpr int64_t kMaxProgramBytes = int64_t{2} << 30;
inline constexpr size_t kMaxProgramTasks = size_t{1} << 18;

struct BufferRef {
  int buffer;
  int64_t offset;

  BufferRef operator+(int64_t bytes) const { return {buffer, offset + bytes}; }
};

struct BufferPlan {
  int64_t size;
  SharedBytes constants;  // If empty, the buffer holds activations, and jobs may write it.
  std::string name;
  // The caller of the matmul API fills it, or the runtime of another generator's program does.
  bool written_outside = false;
};

// Sets a range of bytes to one value. A Session applies the fills in order, once, when it starts.
struct Fill {
  BufferRef start;
  int64_t size;
  uint8_t value;
};

struct Cube {
  BufferRef start;
  CubeLayout layout;
  // Other tensors use this memory too, or tasks see it in another shape.
  bool shared = false;
  // Whether the channels that round it up to 32 hold the zero point. Otherwise they hold anything.
  bool padded = true;

  BufferRef At(int image, int64_t group, int64_t pixel = 0) const {
    return start + layout.Offset(image, group, pixel);
  }
  // Returns a cube in the same memory that starts at channel group `group`.
  Cube From(int64_t group) const { return {At(0, group), layout, shared, padded}; }
};

struct Extent {
  BufferRef start;
  int64_t size;

  bool Holds(BufferRef at, int64_t bytes) const {
    return at.buffer == start.buffer && at.offset >= start.offset &&
           at.offset + bytes <= start.offset + size;
  }
};

// The memory of an operator that runs in several passes, which hand their results on through a
// scratch area.
struct ScratchUse {
  Extent input;
  Extent scratch;
  Extent output;
  Extent affine;  // The constants that hold gamma and beta.
};

// The part that a task plays in such an operator.
enum class Pass {
  kStatistics,  // It reads the input or the scratch, and writes the scratch.
  kTrailing,    // It reads and writes the scratch.
  kLast,        // It reads the scratch, applies gamma and beta, and writes the output.
};

struct Task {
  struct Role {
    int use;  // An index into the Program's scratch_uses.
    Pass pass;
  };

  // The value of command word `word` becomes the address of `target`.
  struct Relocation {
    size_t word;
    BufferRef target;
  };

  uint32_t blocks;  // The enable mask, which has a bit for each block that the task starts.
  std::vector<uint64_t> words;  // The command words, without the trailer.
  std::vector<Relocation> relocations;
  std::optional<Role> role;
  std::optional<int> op;  // The index of the placement that the task belongs to.
};

// One job for the NPU.
struct NpuStep {
  std::vector<Task> tasks;
  bool chained = true;  // Each task links to the next. Otherwise the driver starts each one.
  bool beside = false;  // It may run on another core while the NpuStep before it runs.
  // The sim runs it on the CPU, as the stand-in for a Form that this NPU fails in. It is not saved.
  bool emulated = false;
};

// Says how the host rearranges a tensor as it packs the input of a first layer.
struct Gathering {
  TensorId source;
  // Each pixel of the cube holds one window of the source, ordered by row, column and channel. What
  // lies beyond the source's edges counts as the cube's zero point.
  Window window;
  bool as_unsigned = false;  // The host adds 128 to each byte, as the image converter expects.
  bool planar = false;       // The source has a plane for each channel, as NCHW does.
};

// Copies a tensor from the host into its cube.
struct PackStep {
  TensorId tensor;
  std::optional<Gathering> gathering;

  TensorId source() const { return gathering ? gathering->source : tensor; }
};

struct UnpackStep {
  TensorId tensor;
  std::optional<TensorId> planar;  // The values go to this tensor, with a plane for each channel.

  TensorId destination() const { return planar.value_or(tensor); }
};

struct CpuStep {
  Operator op;
  bool in_cubes = false;  // It reads and writes cubes, and not the host's copies.
};

// A matrix product whose tensors are the host's. It is staged, run by a submit, and collected.
struct StagedMatmul {
  TensorId left;
  // It is empty if the operand is a constant that is already staged.
  std::optional<TensorId> right;
  bool transposed;  // It means the same as MatMul::transposed.
  TensorId output;
  MatmulLayout layout;
  std::vector<float> biases;  // There is one for each column, or none at all.
  Activation activation = Activation::kNone;
  RowScales right_scales;  // The scales of a constant right operand.
  BufferRef staged_left{};
  BufferRef staged_right{};
  BufferRef sums{};
  // Into how many terms each operand's floats are split. The layout counts a term of a row,
  // or of a column, as one of its own.
  int left_terms = 1;
  int right_terms = 1;
  // The constant that lies staged, if it is split(): the host needs it to redo a doubtful result.
  std::optional<TensorId> weights;
  bool rotated = false;  // Both operands are floats, which are rotated and then rounded to int8.
  // If this is set, `left` is never stored. Its rows are the softmax of this times the results of
  // the product before, which has no CollectStep.
  std::optional<float> softmax_beta;

  bool split() const { return !rotated && (left_terms > 1 || right_terms > 1); }
};

struct StageStep {
  int matmul;
};

// It follows its product's StageStep, with no other between.
struct CollectStep {
  int matmul;
};

using Step = std::variant<NpuStep, PackStep, UnpackStep, CpuStep, StageStep, CollectStep>;

// Says where and how one of the graph's operators runs.
struct Placement {
  std::string name;
  TensorId output;
  size_t tasks;         // It is 0 on the CPU, and for an operator that needs no work.
  std::string why_cpu;  // It is empty if the operator runs on the NPU.
  bool declined;        // The NPU runs this kind of operator, but not this one.
  std::string route;    // A phrase that says how it runs.
  int64_t macs = 0;
  bool folded = false;  // It is folded into later operators, so its output is never stored.
  bool in_cubes = false;
  bool half = false;  // It runs in fp16, so its result is less exact than float32's.
  int tolerance = 1;  // The most steps by which an eight-bit result may be off.

  bool on_npu() const { return why_cpu.empty(); }
};

struct Program {
  const hw::Chip* chip = &hw::DefaultChip();  // The tasks are encoded for this chip.
  std::vector<Tensor> tensors;  // The graph's tensors, without the data that went into `buffers`.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<BufferPlan> buffers;
  std::map<TensorId, Cube> cubes;
  std::vector<Fill> fills;
  std::vector<Step> steps;
  std::vector<Placement> placements;
  bool reuses_memory = false;  // After a run, only the outputs can be read.
  int64_t live_bytes = 0;      // The most NPU memory that activations need at one time.
  std::vector<StagedMatmul> matmuls;
  std::vector<ScratchUse> scratch_uses;
  // Its tasks are another compiler's, so what the verifier finds within bounds is only a warning.
  bool foreign = false;
  Cores cores = Cores::kOne;
  // How the pixels of an image become its input.
  Normalization normalization = Normalization::kWholeRange;
  std::vector<std::string> choices;  // The options that it was compiled with, if they are known.
  // If any operator runs in fp16, these are all that it was compiled from, one for each placement.
  // Their constants keep their data, so that a run can be checked, and the Program compiled again.
  std::vector<Operator> source;
  std::vector<std::string> wide;      // These are the names of CompileOptions::wide.
  std::vector<std::string> warnings;  // These are not saved. Loading finds them again.

  // Returns the share of the multiply-accumulates that run on the NPU, or 1 if there are none.
  double NpuShare() const {
    double all = 0, on_npu = 0;
    for (const Placement& placement : placements) {
      all += placement.macs;
      if (placement.on_npu()) on_npu += placement.macs;
    }
    return all > 0 ? on_npu / all : 1;
  }
};

}  // namespace rocket
