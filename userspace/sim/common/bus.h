// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

#include "userspace/base/bytes.h"

namespace rocket::sim {

// Memory as a core sees it. An access that returns false has faulted.
class Bus {
 public:
  virtual ~Bus() = default;
  virtual bool Read(uint32_t address, ByteSpan bytes) = 0;
  virtual bool Write(uint32_t address, ByteView bytes) = 0;
};

}  // namespace rocket::sim
