// SPDX-License-Identifier: MIT
#include "userspace/hw/chip.h"

#include "userspace/base/bytes.h"

namespace rocket::hw {

std::array<uint64_t, kTrailerWords> Trailer(const Chip& chip, uint32_t blocks,
                                            std::optional<TaskLocation> next) {
  const Field &address = *chip.link_address, &pairs = *chip.link_word_pairs;
  const uint16_t fetcher = chip.registers->Find(address.offset)->block->target;
  const uint32_t amount = next ? pairs.Encode(DivideUp(next->words, 2)) : 0;
  return {next ? Command{fetcher, address.offset, next->address}.word() : 0,
          Command{fetcher, pairs.offset, amount}.word(), Command{kTargetSync, 0, 0}.word(),
          Command{kTargetEnable, kEnableOffset, blocks}.word()};
}

std::string ChipNames() {
  std::string names;
  for (const Chip* chip : Chips()) names.append(names.empty() ? "" : " or ").append(chip->name);
  return names;
}

}  // namespace rocket::hw
