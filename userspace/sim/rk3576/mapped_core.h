// SPDX-License-Identifier: MIT
// A core as the CPU of the test machine reaches it. To test the driver's RK3588 code, it can show
// that chip's task fetcher in front of the RK3576's blocks.
#pragma once

#include "userspace/sim/rk3576/core.h"

namespace rocket::sim::rk3576 {

class MappedCore : public Core {
 public:
  MappedCore(Bus& bus, SharedState& shared, int index, bool rk3588_fetcher)
      : Core(bus, shared), index_(index), rk3588_fetcher_(rk3588_fetcher) {}

  std::optional<uint32_t> Read(uint32_t offset) const;
  bool Write(uint32_t offset, uint32_t value);
  bool InterruptLine() const;

 private:
  int index_;
  bool rk3588_fetcher_;
};

}  // namespace rocket::sim::rk3576
