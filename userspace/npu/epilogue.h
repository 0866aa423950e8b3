// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/npu_operator.h"
#include "userspace/npu/rk3576/convolution.h"

namespace rocket::npu {

// A later operator that the DPU works out before it writes a convolution's result. The registers
// are those that the vendor's compiler uses for the same.
class Epilogue {
 public:
  virtual ~Epilogue() = default;

  virtual Grain grain() const = 0;
  virtual bool loads_table() const { return false; }
  // The tile in a form that the vendor's compiler has given such a task. Declines if there is none.
  virtual Tile Fit(const ConvLayer& layer, const Tile& tile) const = 0;
  // What comes before the layer's tasks.
  virtual std::vector<Task> Prepare(const Addresses& /*at*/) const { return {}; }
  virtual void Apply(const ConvTask& conv, const Addresses& at, MemoryPlanner& memory,
                     Task& task) const = 0;
};

// Each throws Declined unless the result is sure to be within 1 of the two operators' in turn.
std::unique_ptr<Epilogue> TableEpilogue(const ConvLayer& layer, const Lookup& lookup,
                                        const Tensor& output);
std::unique_ptr<Epilogue> SumEpilogue(const ConvLayer& layer, Activation activation,
                                      const Tensor& other, const Tensor& output);

}  // namespace rocket::npu
