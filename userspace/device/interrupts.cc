// SPDX-License-Identifier: MIT
#include "userspace/device/interrupts.h"

#include <sstream>

#include "userspace/base/error.h"

namespace rocket {

uint64_t CountInterrupts(const std::string& table, const std::string& handler) {
  std::istringstream lines(table);
  for (std::string line; std::getline(lines, line);) {
    // The counts end at the controller's name. Handlers come last, separated by commas.
    std::istringstream words(line);
    std::string word;
    words >> word;
    uint64_t total = 0;
    for (uint64_t count = 0; words >> count;) total += count;
    words.clear();
    while (words >> word) {
      if (word == handler || word == handler + ",") return total;
    }
  }
  Fail(ErrorKind::kDevice, "/proc/interrupts does not list {}", handler);
}

}  // namespace rocket
