// SPDX-License-Identifier: MIT
// An NpuTask is one task of the NPU, in terms that hold for any chip: its geometry, its operands
// and its output stage. A chip's Encoder turns it into command words, which nothing changes later.
#pragma once

#include <memory>
#include <variant>

#include "userspace/npu/lookup_table.h"
#include "userspace/npu/output_stage.h"
#include "userspace/npu/tiling.h"
#include "userspace/program/program.h"

namespace rocket::npu {

// The last step of a task computes saturate(round(value * multiplier) + offset).
struct Requantisation {
  Multiplier multiplier;
  int offset;
};

// An operand of the DPU is scaled to (value + offset) * gain.
struct OperandScale {
  int offset = 0;
  Multiplier gain{1, 0};
};

// The weights and coefficients of some output channels. All the row windows of a tile share them.
struct TileWeights {
  ConvLayer layer;
  ChannelRange channels;
  OutputStage stage;
};

// One row window of one tile of a convolution, for one image of the batch.
struct ConvolutionTask {
  // Each result is looked up in the table that an earlier task has loaded.
  struct Table {
    TableFunction entry;
    bool fused = false;  // The results are whole output steps, which the DPU spreads to entries.
  };

  // A second tensor is added to the results.
  struct Add {
    Cube operand;
    OperandScale scale;
  };

  std::shared_ptr<const TileWeights> weights;
  RowWindow rows;
  int image;
  Cube input;
  Cube output;  // It starts at the tile's first channel.
  std::optional<Range> clamp;
  Requantisation result;
  std::optional<Table> table;
  std::optional<Add> add;

  const ConvLayer& layer() const { return weights->layer; }
  ChannelRange channels() const { return weights->channels; }
};

// A maximum or an average over the windows of one image.
struct PoolTask {
  struct Plane {
    Cube cube;
    int width;
    int height;
  };

  Window window;
  bool maximum;
  int image;
  int channels;
  int zero_point;  // An average counts padding as this value.
  Plane input;
  Plane output;
};

// The PPU divides by a window's side by multiplying with this, and shifting right by 16 bits.
inline int64_t PoolReciprocal(const WindowAxis& axis) { return 65536 / axis.kernel; }

// Arithmetic on the DPU alone, over `width` by `height` atoms that lie one after another.
struct ElementwiseTask {
  // All the tasks of one operator share this.
  struct Function {
    enum { kAdd, kMultiply, kLeakyRelu } kind;
    OperandScale first;
    OperandScale second;
    Multiplier slope{};  // A leaky ReLU multiplies negative values by this.
    Requantisation result{};
  };

  std::shared_ptr<const Function> function;
  int width;
  int height;
  BufferRef first;
  std::optional<BufferRef> second;
  BufferRef output;
};

// Loads the DPU's lookup table, which lasts to the end of the job.
struct TableLoadTask {
  TableFunction entry;
  BufferRef mapped;  // The task touches no memory, but its addresses must be mapped.
};

// One tile of a matrix product, which writes its raw sums.
struct MatmulTask {
  MatmulLayout layout;
  int rows;
  BufferRef left;
  BufferRef right;
  BufferRef sums;
};

struct NpuTask {
  std::variant<ConvolutionTask, PoolTask, ElementwiseTask, TableLoadTask, MatmulTask> work;
  std::optional<Task::Role> role;  // Only the tasks of a norm have one.
};

}  // namespace rocket::npu
