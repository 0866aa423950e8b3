// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/common/npu.h"
#include "userspace/sim/rk3588/core.h"

namespace rocket::sim::rk3588 {

class ThreeCores : public Npu {
 public:
  ThreeCores(Bus& bus, const Assumptions& assumptions)
      : shared_{assumptions}, cores_{Core(bus, shared_), Core(bus, shared_), Core(bus, shared_)} {}

  void Start(int index, hw::TaskLocation first, size_t count) override;
  std::optional<ChainEnd> Step(int index) override;
  void EndJob(int index) override { cores_.at(index).ForgetTables(); }
  void PowerCycle() override;

 private:
  SharedSettings shared_;
  std::array<Core, 3> cores_;
};

}  // namespace rocket::sim::rk3588
