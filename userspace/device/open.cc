// SPDX-License-Identifier: MIT
#include "userspace/device/open.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <set>

#include "userspace/base/error.h"
#include "userspace/device/cpu_device.h"
#include "userspace/device/drm_device.h"
#include "userspace/device/sim_device.h"

namespace rocket {
namespace {

std::unique_ptr<Device> OpenFirstNode() {
  std::error_code no_folder;
  std::set<std::string> nodes;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/accel", no_folder)) {
    nodes.insert(entry.path());
  }
  std::optional<Error> first_error;
  for (const std::string& node : nodes) {
    try {
      if (auto device = OpenDrmDevice(node)) return device;
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);
  return nullptr;
}

std::string WhyNoNode() {
  std::error_code unreadable;
  return std::filesystem::exists("/sys/module/rocket", unreadable)
             ? "no NPU found: rocket.ko is loaded, but /dev/accel has no node of it; check dmesg, "
               "and that the device tree enables an NPU core and its IOMMU"
             : fmt::format(
                   "no NPU found: rocket.ko is not loaded; on an {}, load it with modprobe rocket",
                   hw::ChipNames());
}

std::string OrDefault(std::string name) {
  if (!name.empty()) return name;
  const char* from_environment = std::getenv("ROCKET_DEVICE");
  return from_environment != nullptr && *from_environment != '\0' ? from_environment : "auto";
}

// Returns the settings if `name` names the sim.
std::optional<std::string> SimSettings(const std::string& name) {
  if (name == "sim") return "";
  return name.starts_with("sim:") ? std::optional(name.substr(4)) : std::nullopt;
}

}  // namespace

bool NamesSim(std::string name) { return SimSettings(OrDefault(std::move(name))).has_value(); }

std::unique_ptr<Device> OpenDevice(std::string name, std::string* why_sim) {
  name = OrDefault(std::move(name));
  if (const auto settings = SimSettings(name)) return OpenSimDevice(*settings);
  if (name == "cpu") return OpenCpuDevice();
  if (name != "auto") {
    Require(name.find('/') != std::string::npos,
            "unknown device '{}': use auto, sim, cpu or a path such as /dev/accel/accel0", name);
    auto device = OpenDrmDevice(name);
    Require(device != nullptr, "{} is not a node of the rocket driver", name);
    return device;
  }
  if (auto device = OpenFirstNode()) return device;
  if (why_sim == nullptr) Fail(ErrorKind::kDevice, "{}", WhyNoNode());
  *why_sim = WhyNoNode();
  return OpenSimDevice();
}

}  // namespace rocket
