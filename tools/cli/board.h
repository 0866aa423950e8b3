// SPDX-License-Identifier: MIT
// Reads what a running system reports of its board, kernel and driver, without touching the NPU.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "userspace/hw/chip.h"
#include "userspace/hw/soc.h"

namespace rocket::cli {

struct Board {
  enum class Module { kAbsent, kInstalled, kMainline, kOurs };

  // `root` is where the system's /sys, /proc, /dev, /boot and /lib are.
  explicit Board(const std::filesystem::path& root);

  const hw::Soc* soc = nullptr;  // It is null if the device tree names none that we know.
  std::string model;

  std::string release;
  int series = 0;  // For example, 612 for Linux 6.12.
  // The options that the driver needs and that the kernel is known to lack.
  std::vector<std::string> missing_options;
  bool vendor_tree = false;
  // A backported delay cannot be seen, so this is false unless something shows it.
  bool shows_settle_delay = false;

  int cores_in_tree = 0;
  int cores_enabled = 0;

  Module module = Module::kAbsent;
  int cores_bound = 0;
  std::vector<std::string> nodes;  // The rocket driver's nodes in /dev/accel.
  bool may_open = false;
};

}  // namespace rocket::cli
