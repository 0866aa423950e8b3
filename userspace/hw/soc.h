// SPDX-License-Identifier: MIT
// What userspace knows of each SoC that rocket.ko drives. Each has a Chip of the same name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace rocket::hw {

struct Soc {
  const char* name;
  // The compatible strings of its device tree start with this.
  const char* compatible_prefix;
  uint64_t hw_version;  // The driver gives this value for DRM_ROCKET_PARAM_HW_VERSION.
  bool shares_buffer;   // Its cores have one convolution buffer between them.
  bool counts_tasks;    // The driver can see how many tasks of a chain have ended.
  bool in_mainline;     // Mainline's own driver takes it, so ours is not needed.
  // The node of the power domain that needs the kernel's settle delay. It is null if none does.
  const char* settling_domain;
  // These are our overlays. One adds the NPU's nodes, one enables the nodes that a tree already
  // has, and the others set the NPU's clock.
  std::string_view adding_overlay;
  std::string_view enabling_overlay;
  std::span<const std::string_view> clock_overlays;
};

std::span<const Soc> Socs();

// Fails if no SoC has that name.
const Soc& SocNamed(std::string_view name);

}  // namespace rocket::hw
