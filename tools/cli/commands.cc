// SPDX-License-Identifier: MIT
#include "tools/cli/commands.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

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

std::unique_ptr<Device> OpenDeviceToCompileFor(const Options& options) {
  std::string why_sim;
  if (!options.device.empty()) return OpenChosenDevice(options);
  try {
    return OpenDevice("", &why_sim);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    fmt::print(stderr, "rocket: {}. Compiling for the {}.\n", error.what(), hw::DefaultChip().name);
    return OpenDevice("sim");
  }
}

double ClockFor(const Options& options, const Device& device, const hw::Chip& chip) {
  const DeviceInfo& info = device.info();
  return options.mhz.value_or(&chip == info.chip && info.clock_hz > 0 ? info.clock_hz / 1e6
                                                                      : chip.rates.default_mhz);
}

void RequireOtherFile(const std::string& output, const std::string& input, const char* what) {
  std::error_code absent;
  Require(!std::filesystem::equivalent(output, input, absent), "{} is the {} itself", output, what);
}

void NoteDeclined(const Program& program) {
  const bool nearly_all = program.NpuShare() > 0.999;
  std::map<std::string, std::vector<size_t>> by_reason;
  for (size_t i = 0; i < program.placements.size(); ++i) {
    const Placement& placement = program.placements[i];
    // Quantisers leave a detector's last, tiny layer in float on purpose.
    const bool intended = !IsEightBit(program.tensors[placement.output].type) && nearly_all;
    if (placement.declined && !intended) by_reason[placement.why_cpu].push_back(i);
  }
  for (const auto& [why, indices] : by_reason) {
    fmt::print(stderr, "rocket: operator {} ({}) runs on the CPU{}: {}\n", indices[0],
               program.placements[indices[0]].name,
               indices.size() > 1 ? fmt::format(", as do {} more", indices.size() - 1) : "",
               Printable(why));
  }
}

}  // namespace rocket::cli
