// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/device/forwarding_device.h"

namespace rocket::selftest {

// A view of a board on which a Model skips its check on first use. A selftest must meet the NPU's
// faults, and not a stand-in.
class UncheckedDevice : public ForwardingDevice {
 public:
  explicit UncheckedDevice(Device& board) : ForwardingDevice(board), info_(board.info()) {
    info_.identity.clear();
  }

  const DeviceInfo& info() const override { return info_; }

 private:
  DeviceInfo info_;
};

}  // namespace rocket::selftest
