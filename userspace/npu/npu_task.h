// SPDX-License-Identifier: MIT
// An NpuTask is one task of the NPU, in terms that hold for any chip: its geometry, its operands
// and its output stage. A chip's Encoder turns it into command words, which nothing changes later.
#pragma once

#include <memory>
#include <variant>

#include "userspace/npu/half_stage.h"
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
    // If this is set, the results are whole steps. They get this gain, and then the clamp.
    std::optional<Multiplier> own_gain;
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
  // A task in fp16 has this in place of the clamp, the requantisation and the table, and scales no
  // operand. All the tasks of its layer share it.
  std::shared_ptr<const HalfStage> half;

  const ConvLayer& layer() const { return weights->layer; }
  ChannelRange channels() const { return weights->channels; }
};

// A maximum or an average over the windows of one image.
struct PoolTask {
  struct Plane {
    Cube cube;
    int width;
    int height;
    int first_column = 0;  // The task works on the columns from this one on.
  };

  Window window;
  bool maximum;
  int image;
  int channels;
  int zero_point;  // An average counts padding as this value.
  Plane input;
  Plane output;
  int columns;  // It writes so many of the output's.
  bool half;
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

// Work of the DPU alone on `width` by `height` pixels of each group of one image.
struct PlaneTask {
  struct Operand {
    BufferRef start;
    int64_t stride;  // Its groups are this many atoms apart.
  };

  // Two fp16 operands are added, subtracted, multiplied or divided, or the greater or lesser is
  // taken.
  struct Arithmetic {
    Binary::Function function;
    Bounds clamp;
  };
  using OfInt8 = std::shared_ptr<const ElementwiseTask::Function>;
  // An int8 operand becomes fp16.
  struct Widening {
    int zero_point;
    Multiplier scale;
  };
  // The atoms stay as they are, unless they are int8 whose scale is to change.
  struct Copy {
    int offset = 0;
    std::optional<Requantisation> result;
  };
  using Work = std::variant<Arithmetic, OfInt8, Widening, Copy>;

  Work work;
  bool broadcast;  // The second operand has one pixel, and its groups are one atom apart.
  int width;
  int height;
  int channels;
  Operand first;
  std::optional<Operand> second;
  Operand output;
};

// Repeats each atom of one group `factor` times along both axes.
struct EnlargeTask {
  int factor;
  int width;  // These two are the input's.
  int height;
  PlaneTask::Operand input;
  BufferRef output;
};

// Clears what an EnlargeTask leaves behind in the DPU. It writes one atom of no use.
struct ResetTask {
  BufferRef scratch;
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
  std::variant<ConvolutionTask, PoolTask, ElementwiseTask, PlaneTask, EnlargeTask, ResetTask,
               TableLoadTask, MatmulTask>
      work;
  std::optional<Task::Role> role;  // Only the tasks of a norm have one.
};

}  // namespace rocket::npu
