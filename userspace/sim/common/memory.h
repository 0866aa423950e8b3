// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <optional>

#include "userspace/sim/common/bus.h"

namespace rocket::sim {

// An address space of separate regions. An access outside them faults.
class Memory : public Bus {
 public:
  // The region's bytes stay where they are until it is unmapped.
  ByteSpan Map(uint32_t address, Bytes contents);
  void Unmap(uint32_t address);

  // The lowest page-aligned address with room for `size` bytes and an unmapped page on each side.
  std::optional<uint32_t> FindRoom(size_t size) const;

  bool Read(uint32_t address, ByteSpan bytes) override;
  bool Write(uint32_t address, ByteView bytes) override;

 private:
  uint8_t* Find(uint32_t address, size_t size);

  std::map<uint32_t, Bytes> regions_;
  // By size: there is no room below this address. So mapping many regions takes linear time.
  mutable std::map<size_t, size_t> searched_;
};

}  // namespace rocket::sim
