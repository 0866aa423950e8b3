// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

// An epilogue is a later operator that the DPU works out before it writes a convolution's result.
class Epilogue {
 public:
  virtual ~Epilogue() = default;

  // Returns the resolution at which it needs the convolution's results.
  virtual Resolution resolution() const = 0;
  virtual bool loads_table() const { return false; }
  // Returns the tile in a form that the vendor's compiler has given such a task, or declines.
  virtual Tile Fit(const ConvLayer& layer, const Tile& tile) const = 0;
  // Returns the tasks that must run before the convolution's.
  virtual std::vector<NpuTask> Prologue(const Addresses& /*at*/) const { return {}; }
  // Adds its own step to the output stage of `task`.
  virtual void Apply(ConvolutionTask& task, const Addresses& at, MemoryPlanner& memory) const = 0;
};

// Each declines unless the result is sure to be within one step of the two operators' in turn.
std::unique_ptr<Epilogue> TableEpilogue(const ConvLayer& layer, const Lookup& lookup,
                                        const Tensor& output);
std::unique_ptr<Epilogue> AddEpilogue(const ConvLayer& layer, Activation activation,
                                      const Tensor& other, const Tensor& output);
// This one gives the very bytes of the convolution and then PlanArithmetic().
std::unique_ptr<Epilogue> RoundedAddEpilogue(const ConvLayer& layer, const Binary& sum,
                                             const Tensor& other, const Tensor& output);

}  // namespace rocket::npu
