// SPDX-License-Identifier: MIT
#include "tools/cli/checks.h"

#include <fmt/format.h>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::cli {
namespace {

constexpr int kOldestSeries = 612;
constexpr const char* kReport = "run rocket-test --report tests.json, and report that file";

Check CheckSoc(const Board& board) {
  const std::string model = board.model.empty() ? "" : " (" + board.model + ")";
  if (board.soc == nullptr) {
    return {"board", "no " + hw::ChipNames() + model,
            "only the simulator runs here; --device sim chooses it"};
  }
  return {"board", fmt::format("an {}{}", board.soc->name, model)};
}

Check CheckOverlay(const Board& board) {
  if (board.cores_enabled > 0) {
    return {"overlay", fmt::format("the device tree enables {} core(s)", board.cores_enabled)};
  }
  if (board.cores_in_tree == 0 && board.soc->adding_overlay.empty())
    return {"overlay", "the device tree has no NPU",
            "boot Linux 6.18 or later, with its own device tree"};
  return {"overlay",
          board.cores_in_tree > 0 ? "the device tree leaves the NPU disabled"
                                  : "the device tree has no NPU",
          "run rocket overlay enable as root, and reboot"};
}

Check CheckModule(const Board& board) {
  switch (board.module) {
    case Board::Module::kAbsent:
      return {"module", "our rocket.ko is not installed for this kernel",
              "install the kernel's headers and rocket-npu-dkms"};
    case Board::Module::kInstalled:
      if (board.cores_enabled == 0) return {"module", "rocket.ko is installed"};
      return {"module", "rocket.ko is installed, but not loaded",
              "run modprobe rocket as root; if it refuses, dmesg says why"};
    case Board::Module::kMainline:
      if (board.soc->in_mainline && board.cores_bound > 0) {
        return {
            "module",
            fmt::format("mainline's rocket drives {} core(s); ours, in rocket-npu-dkms, is faster",
                        board.cores_bound)};
      }
      return {"module", "mainline's rocket is loaded, not ours",
              "install the kernel's headers and rocket-npu-dkms, and reboot"};
    case Board::Module::kOurs:
      break;
  }
  const std::string found =
      fmt::format("rocket.ko drives {} of {} core(s)", board.cores_bound, board.cores_enabled);
  return {"module", found, board.cores_bound < board.cores_enabled ? "dmesg says why" : ""};
}

Check CheckAccess(const Board& board) {
  if (board.nodes.empty()) {
    return {"access", "/dev/accel has no node of it",
            "in a container, pass /dev/accel as a device"};
  }
  if (board.may_open) return {"access", board.nodes[0] + " can be opened"};
  return {"access", board.nodes[0] + " cannot be opened",
          "install rocket-npu-udev, join the render group, and log in again"};
}

}  // namespace

Check CheckKernel(const Board& board) {
  const std::string linux_release = "Linux " + board.release;
  if (board.vendor_tree) {
    return {"kernel", linux_release + ", with the vendor's device tree",
            "boot a mainline kernel, 6.12 or later, with its own device tree"};
  }
  if (board.series < kOldestSeries) return {"kernel", linux_release, "boot Linux 6.12 or later"};
  if (!board.missing_options.empty()) {
    return {"kernel", linux_release + " lacks " + Join(board.missing_options, ", "),
            "boot a kernel that has them; DRM_PANFROST selects DRM's scheduler and helper"};
  }
  return {"kernel", linux_release};
}

Check CheckSettleDelay(const Board& board) {
  if (board.soc->settling_domain == nullptr) return {"patch", "this SoC needs none"};
  if (board.shows_settle_delay) return {"patch", "the kernel shows the NPU's settle delay"};
  if (board.cores_bound > 0) return {"patch", "the NPU has been powered up"};
  return {"patch", "no sign of the settle delay, without which the NPU freezes the board",
          "boot Linux 7.5 or later, Armbian's edge kernel, or a kernel with our patch 0001"};
}

std::vector<Check> CheckBoard(const Board& board) {
  std::vector<Check> checks{CheckSoc(board)};
  if (board.soc == nullptr) return checks;
  checks.push_back(CheckKernel(board));
  if (!checks.back().passed()) return checks;
  checks.insert(checks.end(), {CheckSettleDelay(board), CheckOverlay(board), CheckModule(board)});
  if (board.cores_bound > 0) checks.push_back(CheckAccess(board));
  return checks;
}

Check CheckCores(Device& device) {
  const Graph graph =
      SyntheticNetwork(1, DataType::kUint8, {1, 8, 8, 64}, 109).Convolve({.channels = 56}).graph();
  const Program program = Compile(graph, OptionsFor(device));
  for (const int core : device.info().cores) {
    try {
      Session session(device, program, core);
      const reference::Score score =
          ScoreLayers(graph, session, {NoiseInputs(graph, 1)}).at(0).score;
      if (!score.passed()) {
        return {"selftest", fmt::format("core {} computes wrongly: {}", core, score.Summary()),
                kReport};
      }
    } catch (const Error& error) {
      return {"selftest", fmt::format("core {} failed: {}", core, error.what()), kReport};
    }
  }
  return {"selftest", "one layer is right on each core; rocket-test checks the rest"};
}

}  // namespace rocket::cli
