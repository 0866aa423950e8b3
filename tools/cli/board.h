// SPDX-License-Identifier: MIT
// What a running system says of its board, kernel and driver. Nothing here touches the NPU.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rocket::cli {

struct Board {
  enum class Soc { kOther, kRk3576, kRk3588 };
  enum class Module { kAbsent, kInstalled, kMainline, kOurs };

  // `root` is where the system's /sys, /proc, /dev, /boot and /lib are.
  explicit Board(const std::filesystem::path& root);

  Soc soc = Soc::kOther;
  std::string model;

  std::string release;
  int series = 0;  // Such as 612 for Linux 6.12.
  // Options that the driver needs, and the kernel is known to lack.
  std::vector<std::string> missing_options;
  bool vendor_tree = false;
  // A backported delay cannot be seen, so this is false unless something shows it.
  bool shows_settle_delay = false;

  int cores_in_tree = 0;
  int cores_enabled = 0;

  Module module = Module::kAbsent;
  int cores_bound = 0;
  std::vector<std::string> nodes;  // In /dev/accel, of the rocket driver.
  bool may_open = false;
};

}  // namespace rocket::cli
