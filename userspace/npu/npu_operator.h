// SPDX-License-Identifier: MIT
// An NpuOperator is a piece of work that the NPU has accepted. It is tiled and scaled, but it has
// no addresses yet. Once it has them, it emits its NpuTasks.
#pragma once

#include <memory>
#include <vector>

#include "userspace/npu/halving.h"
#include "userspace/npu/memory.h"
#include "userspace/npu/npu_task.h"

namespace rocket::npu {

struct Addresses {
  std::vector<Cube> inputs;
  Cube output;
  BufferRef scratch;
  Cut cut = Cut::kNone;  // Any other is one for which the operator has given an Effort.
};

class NpuOperator {
 public:
  virtual ~NpuOperator() = default;

  // Returns the distance, in atoms, at which it writes the groups of its output.
  virtual int64_t output_group_stride() const = 0;
  // Tells whether each channel that it writes past the output's last gets the zero point.
  virtual bool writes_zero_points() const { return false; }
  // It cannot help writing a multiple of this many groups, whatever its output has.
  virtual int64_t group_multiple() const { return 1; }
  virtual int64_t tasks() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  virtual bool loads_table() const { return false; }
  // Returns nothing if it cannot be cut so, or is never weighed against another way.
  virtual std::optional<Effort> EffortOf(Cut /*cut*/) const { return std::nullopt; }
  double microseconds() const { return EffortOf(Cut::kNone).value().times[0]; }

  // From now on it writes no group past the last that holds a channel, since another tensor's
  // groups are to follow in the same cube.
  virtual void AvoidOverrun() {}

  // A convolution can fuse the only reader of its output, and these return whether it did. If it
  // is not to `apply` the reader, it only computes the very bytes that it would have handed on.
  virtual bool FuseTable(const Lookup& /*lookup*/, const Tensor& /*output*/, bool /*apply*/) {
    return false;
  }
  // The add's `other` operand becomes the convolution's second input.
  virtual bool FuseAdd(Activation /*activation*/, const Tensor& /*other*/,
                       const Tensor& /*output*/) {
    return false;
  }
  virtual bool FuseRoundedAdd(const Binary& /*sum*/, const Tensor& /*other*/,
                              const Tensor& /*output*/, bool /*apply*/) {
    return false;
  }

  // This is for a layer in fp16. A second operand becomes its second input. It may decline.
  virtual bool FuseStage(const HalfStage& /*next*/) { return false; }

  // Returns the tasks, and tells `memory` what they write and what padding they read.
  virtual std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const = 0;
};

using NpuOperatorPtr = std::unique_ptr<NpuOperator>;

// Each of the functions that plan an operator throws Declined if the NPU cannot run it.

// Plans a convolution of one group, with no depth multiplier.
NpuOperatorPtr PlanConvolution(const Graph& graph, const Operator& op,
                               const CompileOptions& options, const LayerSetup& setup = {});
NpuOperatorPtr PlanHalfConvolution(ConvLayer layer);
// Plans the convolution that is the only operator of `layer`.
NpuOperatorPtr PlanLayer(const Graph& layer, const CompileOptions& options,
                         bool packed_image = false);
// Plans it with the given scaling, as a layer needs whose results go through a table.
NpuOperatorPtr PlanScaledLayer(const Graph& layer, const Scaling& scaling, const Target& target);
// Plans it with another generator's tiles.
NpuOperatorPtr PlanFixedLayer(const Graph& layer, const CompileOptions& options,
                              const LayerPlan& plan);

// One pass has been computed once for each stage, and the copies lie side by side. This picks each
// channel out of the copy whose stage serves it, with a 1x1 convolution with weights of 0 and 1,
// which is exact.
NpuOperatorPtr PlanChannelMerge(const ConvLayer& layer, const std::vector<OutputStage>& stages);

// An average counts padding as zeros, and neither kind of pool requantises. Only a maximum may be
// in fp16.
NpuOperatorPtr PlanPool(Window window, bool maximum, const Tensor& input, const Tensor& output,
                        const Target& target);
// Returns how many output columns a max pool takes whatever its stride.
int WidePoolColumns(const Window& window, const Target& target);

// Plans a + b or a - b as a convolution. The three cubes have one `group_stride`, and the inputs
// lie apart in one buffer.
NpuOperatorPtr PlanSum(const Binary& sum, const Tensor& a, const Tensor& b, const Tensor& output,
                       int64_t group_stride, const CompileOptions& options);
// Returns how the DPU works out a + b, a - b or a * b.
ElementwiseTask::Function FunctionOf(const Binary& binary, const Tensor& a, const Tensor& b,
                                     const Tensor& output);
// Plans one of those on the DPU alone. The three cubes have one `group_stride`.
NpuOperatorPtr PlanArithmetic(const Binary& binary, const Tensor& a, const Tensor& b,
                              const Tensor& output, int64_t group_stride, const Target& target);
// Plans the same for a `b` of one pixel, whose groups are one atom apart.
NpuOperatorPtr PlanChannelArithmetic(const Binary& binary, const Tensor& a, const Tensor& b,
                                     const Tensor& output, int64_t group_stride,
                                     const Target& target);
NpuOperatorPtr PlanBroadcast(const ElementwiseTask::Function& function, const Tensor& output,
                             int64_t group_stride, const Target& target);
// Plans a function of two fp16 cubes that PlaneTask has. The output gets `group_stride`.
NpuOperatorPtr PlanHalfArithmetic(const Binary& binary, bool broadcast, const Tensor& output,
                                  int64_t group_stride, const Target& target);
// Multiplies an fp16 cube by one constant for each of its pixels.
NpuOperatorPtr PlanPixelScaling(std::vector<float> factors, Activation activation,
                                const Tensor& output, const Target& target);
// Turns int8 into fp16, in which each step from the zero point is worth `scale`.
NpuOperatorPtr PlanWidening(const Tensor& input, double scale, const Target& target);
// Copies a cube, and writes no group past its last. The two may differ in scale.
NpuOperatorPtr PlanCopy(const Tensor& input, const Tensor& output, int64_t group_stride,
                        const Target& target);

// Repeats each pixel 2, 4 or 8 times along both axes.
NpuOperatorPtr PlanEnlargement(int factor, const Tensor& input, const Target& target);
// Plans a table that is a leaky ReLU on the DPU, to within one step. Both cubes have one
// `group_stride`.
NpuOperatorPtr PlanLeakyRelu(const Lookup& lookup, const Tensor& input, const Tensor& output,
                             int64_t group_stride, const Target& target);
NpuOperatorPtr PlanLookup(const Lookup& lookup, const Tensor& input, const Tensor& output,
                          const Target& target);

// Sends the results of convolution `tasks` through a table, which a new first task loads.
std::vector<NpuTask> ThroughTable(std::vector<NpuTask> tasks, const TableFunction& entry,
                                  BufferRef mapped);

// Tells `memory` that the gaps between the groups of each input are read. An operator that takes a
// cube as one long group reads them.
void ReadsGroupGaps(const Addresses& at, int image, const Tensor& shape, MemoryPlanner& memory);

// Returns the greatest width, up to `limit`, of a plane that has exactly `atoms` atoms.
inline int PlaneWidth(int64_t atoms, int limit) {
  while (atoms % limit != 0) --limit;
  return limit;
}

}  // namespace rocket::npu
