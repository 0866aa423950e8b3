// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/common/npu.h"
#include "userspace/sim/rk3576/core.h"

namespace rocket::sim::rk3576 {

// Writes the registers with which a driver starts `count` linked tasks from `first`.
void StartChain(Core& core, hw::TaskLocation first, size_t count);

class TwoCores : public Npu {
 public:
  TwoCores(Bus& bus, const Assumptions& assumptions)
      : shared_{assumptions}, cores_{Core(bus, shared_), Core(bus, shared_)} {}

  void Start(int index, hw::TaskLocation first, size_t count) override {
    StartChain(cores_.at(index), first, count);
  }
  std::optional<ChainEnd> Step(int index) override;
  void PowerCycle() override {
    shared_.PowerOff();
    for (Core& core : cores_) core.ForgetResize();
  }

 private:
  SharedState shared_;
  std::array<Core, 2> cores_;
};

}  // namespace rocket::sim::rk3576
