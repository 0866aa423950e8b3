// SPDX-License-Identifier: MIT
#include <array>
#include <cerrno>
#include <cstring>

#include "tools/machine/rig/rig.h"
#include "userspace/hw/rk3576/command.h"

namespace rocket::selftest::rig {

const char* const kLastIommu = "2770a000.iommu";

void AllowedSet(const Client& client) {
  const auto buffer = client.device().CreateBuffer(8);
  const hw::Chip& chip = *client.device().info().chip;
  const bool is_rk3576 = &chip == &hw::rk3576::kChip;
  for (uint32_t offset = 0; offset < 0x8000; offset += 4) {
    const hw::Command command{static_cast<uint16_t>(0x100 << (offset >> 12) | 1),
                              static_cast<uint16_t>(offset)};
    const bool in_block = offset >= 0x1000 && offset >> 12 != 2;
    const bool known = (in_block && (chip.registers->WrittenBy(command) || offset % 0x1000 == 8)) ||
                       (is_rk3576 && offset >= 0x2810 && offset <= 0x2820);
    const int error = TryWords(client, *buffer, ToBytes(std::array{command.word()})).first;
    client.Check(error == (known || offset == 0x10 || offset == 0x14 ? 0 : EINVAL), "{:#x}: {}",
                 offset, std::strerror(error));
  }
}

}  // namespace rocket::selftest::rig
