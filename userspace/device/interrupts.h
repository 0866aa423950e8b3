// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

namespace rocket {

// Finds the line of `handler` in the text of /proc/interrupts, and adds up its counts for all CPUs.
uint64_t CountInterrupts(const std::string& table, const std::string& handler);

}  // namespace rocket
