// SPDX-License-Identifier: MIT
#include "tools/cli/commands.h"

#include <fmt/core.h>

#include "userspace/base/text.h"
#include "userspace/device/open.h"

namespace rocket::cli {

std::unique_ptr<Device> OpenChosenDevice(const Options& options) {
  std::string why_sim;
  auto device = OpenDevice(options.device, &why_sim);
  if (!why_sim.empty()) fmt::print(stderr, "rocket: {}. Using the simulator.\n", why_sim);
  if (options.core) device->RequireCore(*options.core);
  return device;
}

void NoteDeclined(const Program& program) {
  for (size_t i = 0; i < program.placements.size(); ++i) {
    const Placement& placement = program.placements[i];
    if (!placement.declined) continue;
    fmt::print(stderr, "rocket: operator {} ({}) runs on the CPU: {}\n", i, placement.name,
               Printable(placement.why_cpu));
  }
}

}  // namespace rocket::cli
