// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace rocket {

// From the text of /proc/interrupts: the count, over all CPUs, of the line that `handler` is on.
uint64_t CountInterrupts(const std::string& table, const std::string& handler);

}  // namespace rocket
