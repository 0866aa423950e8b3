// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "userspace/npu/fixed_tiling.h"
#include "userspace/npu/memory.h"
#include "userspace/npu/options.h"

namespace rocket::npu {

struct Addresses {
  std::vector<Cube> inputs;
  Cube output;
  BufferRef scratch;
};

// Work that the NPU has accepted, planned but not yet given addresses.
class NpuOperator {
 public:
  virtual ~NpuOperator() = default;

  virtual int64_t output_group_stride() const = 0;
  // Whether each channel that it writes past the output's last gets the zero point.
  virtual bool writes_zero_points() const { return false; }
  virtual size_t tasks() const = 0;
  virtual int64_t scratch_bytes() const { return 0; }
  virtual bool loads_table() const { return false; }

  // From now on it writes no group past the last that holds a channel.
  virtual void KeepToItsGroups() {}

  // Modelled, for a convolution. Else 0.
  virtual double microseconds() const { return 0; }
  // With Cores::kLayers: how many of its last tasks are to run beside the others.
  virtual size_t tasks_beside() const { return 0; }

  // A convolution may take on its output's only reader. Each says whether it did.
  // Unless it `applies` the table, it only computes the very bytes that it would look up.
  virtual bool TakeTable(const Lookup& /*lookup*/, const Tensor& /*output*/, bool /*applies*/) {
    return false;
  }
  // `other` becomes its second input.
  virtual bool TakeSum(Activation /*activation*/, const Tensor& /*other*/,
                       const Tensor& /*output*/) {
    return false;
  }

  // Tells `memory` what the tasks write, and what padding they read.
  virtual std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const = 0;
};

using Plan = std::unique_ptr<NpuOperator>;

// Each throws Declined if the NPU cannot do the work.

// Of one group, with no depth multiplier. The graph must outlive the result.
Plan PlanConvolution(const Graph& graph, const Operator& op, const CompileOptions& options,
                     const LayerPlan* plan = nullptr);
// The same for the one operator of a graph, which the result keeps.
Plan PlanLayer(Graph layer, const CompileOptions& options, bool packed_image = false);
// With this scaling, as a layer needs whose values go through a table.
Plan PlanScaledLayer(Graph layer, const Scaling& scaling);

// An average counts padding as zeros. Neither kind requantises.
// It takes `widest` output columns whatever the window.
Plan PlanPool(Window window, bool maximum, const Tensor& input, const Tensor& output,
              int widest = 1);

// a + b, or a - b. The three cubes have one `group_stride`, the inputs lie apart in one buffer.
Plan PlanSum(const Binary& sum, const Tensor& a, const Tensor& b, const Tensor& output,
             int64_t group_stride, const CompileOptions& options);

// Those, or a * b, on the DPU. The three cubes have one `group_stride`.
Plan PlanArithmetic(const Binary& binary, const Tensor& a, const Tensor& b, const Tensor& output,
                    int64_t group_stride);

Plan PlanLookup(const Lookup& lookup, const Tensor& input, const Tensor& output);
// To within 1, for a table that is a leaky ReLU. It runs on the DPU, and both cubes have one
// `group_stride`.
Plan PlanLeak(const Lookup& lookup, const Tensor& input, const Tensor& output,
              int64_t group_stride);

}  // namespace rocket::npu
