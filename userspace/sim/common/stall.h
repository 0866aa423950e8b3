// SPDX-License-Identifier: MIT
// A block ends a task early by throwing Stalled. The core catches it, and never reports completion.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "userspace/sim/common/bus.h"

namespace rocket::sim {

struct Stalled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void Stall(fmt::format_string<Args...> format, Args&&... args) {
  throw Stalled(fmt::format(format, std::forward<Args>(args)...));
}

inline Bytes Fetch(Bus& bus, const char* what, int64_t address, size_t size) {
  Bytes bytes(size);
  if (address + size > size_t{1} << 32 || !bus.Read(address, bytes)) {
    Stall("H36: fault reading {} bytes of {} at {:#x}", size, what, address);
  }
  return bytes;
}

inline void WriteOutput(Bus& bus, int64_t address, ByteView bytes) {
  if (address + bytes.size() > size_t{1} << 32 || !bus.Write(address, bytes)) {
    Stall("H36: fault writing {} bytes of output at {:#x}", bytes.size(), address);
  }
}

}  // namespace rocket::sim
