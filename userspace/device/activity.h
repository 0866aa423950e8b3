// SPDX-License-Identifier: MIT
// What the kernel shows of the driver's cores and clients, in sysfs and /proc.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace rocket {

using Counters = std::map<std::string, uint64_t>;

struct BoundCore {
  std::string name;        // The name of its platform device.
  std::string compatible;  // The first compatible string of its node.
  std::string power;       // Its runtime PM status, such as "active".
  // Mainline's driver has neither of these.
  std::optional<int> index;
  Counters counters;
};

// An open file of the node.
struct ClientUse {
  int pid;
  std::string command;
  Counters values;  // Its fdinfo's numbers, with memory in bytes.
};

// Returns the cores that the driver is bound to, sorted by name.
std::vector<BoundCore> BoundCores();

// Returns the open files by client id, for the processes that the caller may look into.
std::map<uint64_t, ClientUse> Clients();

// Returns nothing unless the text is the fdinfo of a file of this driver.
Counters ParseFdinfo(const std::string& text);

// Finds the line of `handler` in the text of /proc/interrupts, and adds up its counts for all CPUs.
uint64_t CountInterrupts(const std::string& table, const std::string& handler);

}  // namespace rocket
