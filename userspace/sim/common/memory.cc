// SPDX-License-Identifier: MIT
#include "userspace/sim/common/memory.h"

#include <algorithm>

namespace rocket::sim {

ByteSpan Memory::Map(uint32_t address, Bytes contents) {
  return regions_[address] = std::move(contents);
}

Bytes Memory::Unmap(uint32_t address) {
  searched_.clear();
  return std::move(regions_.extract(address).mapped());
}

std::optional<uint32_t> Memory::FindRoom(size_t size) const {
  constexpr size_t kPage = 4096;
  size_t& address = searched_.try_emplace(RoundUp(size, kPage), kPage).first->second;
  auto region = regions_.lower_bound(std::min<size_t>(address, UINT32_MAX));
  if (region != regions_.begin()) --region;
  for (; region != regions_.end(); ++region) {
    const auto& [start, contents] = *region;
    if (address + size + kPage <= start) break;
    address = std::max<size_t>(address, RoundUp(start + contents.size(), kPage) + kPage);
  }
  if (size > UINT32_MAX || address + size > UINT32_MAX) return std::nullopt;
  return address;
}

uint8_t* Memory::Find(uint32_t address, size_t size) {
  auto region = regions_.upper_bound(address);
  if (region == regions_.begin()) return nullptr;
  --region;
  const size_t offset = address - region->first;
  return offset + size <= region->second.size() ? region->second.data() + offset : nullptr;
}

bool Memory::Read(uint32_t address, ByteSpan bytes) {
  const uint8_t* source = Find(address, bytes.size());
  if (source != nullptr) std::copy_n(source, bytes.size(), bytes.begin());
  return source != nullptr;
}

bool Memory::Write(uint32_t address, ByteView bytes) {
  uint8_t* destination = Find(address, bytes.size());
  if (destination != nullptr) std::copy(bytes.begin(), bytes.end(), destination);
  return destination != nullptr;
}

}  // namespace rocket::sim
