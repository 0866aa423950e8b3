// SPDX-License-Identifier: MIT
#include "tools/cli/board.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "userspace/base/error.h"
#include "userspace/base/file.h"

namespace rocket::cli {
namespace {

namespace fs = std::filesystem;

// The first kernel series that has mainline's settle delay.
constexpr int kSettlingSeries = 705;

bool Has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

bool Exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

template <typename Iterator = fs::directory_iterator>
std::vector<fs::path> List(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> paths;
  for (const auto& entry :
       Iterator(folder, fs::directory_options::skip_permission_denied, absent)) {
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

int SeriesOf(const std::string& release) {
  uint16_t major = 0, minor = 0;
  char dot = 0;
  std::istringstream(release) >> major >> dot >> minor;
  return major * 100 + minor;
}

// The patch series that carry the delay also give these domains a reset or a supply.
bool DomainsShowDelay(const fs::path& domain) {
  return std::ranges::any_of(
      List<fs::recursive_directory_iterator>(domain), [](const fs::path& property) {
        return property.filename() == "resets" || property.filename() == "domain-supply";
      });
}

void ReadTree(const fs::path& tree, Board& board) {
  board.model = TextOf(tree / "model");
  std::erase(board.model, 0);
  for (const fs::path& property : List<fs::recursive_directory_iterator>(tree)) {
    if (property.filename() != "compatible") continue;
    const std::string names = TextOf(property);
    const fs::path node = property.parent_path();
    for (const hw::Soc& soc : hw::Socs()) {
      // The NPU's own nodes decide. A tree that lacks them still has the power controller.
      if (Has(names, fmt::format("{}rknn-core", soc.compatible_prefix))) board.soc = &soc;
      if (!Has(names, fmt::format("{}power-controller", soc.compatible_prefix))) continue;
      if (board.soc == nullptr) board.soc = &soc;
      board.shows_settle_delay |=
          soc.settling_domain != nullptr && DomainsShowDelay(node / soc.settling_domain);
    }
    if (Has(names, "-rknpu")) {
      board.vendor_tree = true;
    } else if (Has(names, "-rknn-core")) {
      const std::string status = TextOf(node / "status");
      ++board.cores_in_tree;
      board.cores_enabled += status.empty() || status.starts_with("ok");
    }
  }
}

void ReadKernel(const fs::path& root, Board& board) {
  board.release = TextOf(root / "proc/sys/kernel/osrelease");
  std::erase(board.release, '\n');
  // A small kernel may have no /proc/sys.
  if (utsname running{}; board.release.empty() && uname(&running) == 0) {
    board.release = running.release;
  }
  board.series = SeriesOf(board.release);
  const fs::path headers = root / "lib/modules" / board.release / "build";
  board.shows_settle_delay |=
      board.series >= kSettlingSeries ||
      Has(TextOf(headers / "include/soc/rockchip/pm_domains.h"), "ROCKCHIP_PD_NPUTOP_SETTLE_US");

  const std::string config =
      TextOf(root / "boot" / ("config-" + board.release)) + TextOf(headers / ".config");
  if (config.empty()) return;
  for (const std::string option :
       {"DRM_ACCEL", "DRM_SCHED", "DRM_GEM_SHMEM_HELPER", "PM", "ROCKCHIP_IOMMU"}) {
    if (!Has(config, "CONFIG_" + option + "=")) board.missing_options.push_back(option);
  }
}

void ReadDriver(const fs::path& root, Board& board) {
  const fs::path driver = root / "sys/bus/platform/drivers/rocket";
  if (Exists(root / "sys/module/rocket/parameters/skip_board_checks")) {
    board.module = Board::Module::kOurs;
  } else if (Exists(driver)) {
    board.module = Board::Module::kMainline;
  } else {
    // depmod lists only the module that modprobe would load.
    const std::string modules = TextOf(root / "lib/modules" / board.release / "modules.dep");
    if (Has(modules, "/rocket.ko") && !Has(modules, "drivers/accel/rocket/rocket.ko")) {
      board.module = Board::Module::kInstalled;
    }
  }
  for (const fs::path& device : List(driver)) board.cores_bound += Exists(device / "of_node");
  // In our driver and in mainline's, the accel node's parent device has this name.
  for (const fs::path& accel : List(root / "sys/bus/platform/devices/rknn/accel")) {
    const fs::path node = root / "dev/accel" / accel.filename();
    if (!Exists(node)) continue;
    board.nodes.push_back(node);
    board.may_open |= access(node.c_str(), R_OK | W_OK) == 0;
  }
}

}  // namespace

Board::Board(const fs::path& root) {
  ReadTree(root / "sys/firmware/devicetree/base", *this);
  ReadKernel(root, *this);
  ReadDriver(root, *this);
}

}  // namespace rocket::cli
