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
  // Returns what the region held.
  Bytes Unmap(uint32_t address);

  // Returns the lowest page-aligned address with room for `size` bytes and an unmapped page on each
  // side.
  std::optional<uint32_t> FindRoom(size_t size) const;

  bool Read(uint32_t address, ByteSpan bytes) override;
  bool Write(uint32_t address, ByteView bytes) override;

 private:
  uint8_t* Find(uint32_t address, size_t size);

  std::map<uint32_t, Bytes> regions_;
  // For each size, this holds an address below which there is no room. It keeps the time to map
  // many regions linear.
  mutable std::map<size_t, size_t> searched_;
};

}  // namespace rocket::sim
