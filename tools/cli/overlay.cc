// SPDX-License-Identifier: MIT
// Makes the bootloader apply the NPU's overlay. Only Armbian's boot script is edited, because every
// other boot method regenerates or signs its files by its own rules.
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "tools/cli/checks.h"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace rocket::cli {
namespace {

namespace fs = std::filesystem;

const std::string kKey = "user_overlays=";

bool SetsSpeeds(const std::string& name) {
  return std::ranges::any_of(hw::Socs(), [&](const hw::Soc& soc) {
    return std::ranges::count(soc.clock_overlays, name) > 0;
  });
}

bool IsOurs(const std::string& name) {
  return SetsSpeeds(name) || std::ranges::any_of(hw::Socs(), [&](const hw::Soc& soc) {
           return name == soc.adding_overlay || name == soc.enabling_overlay;
         });
}

// Returns `settings` with `overlay` as our only overlay, or with none of ours if it is empty.
std::string WithOverlay(const std::string& settings, const std::string& overlay) {
  const std::string ending = settings.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  std::string text = settings + (settings.empty() || settings.ends_with('\n') ? "" : ending);
  // U-Boot takes the last such line.
  const size_t line = ("\n" + text).rfind("\n" + kKey);
  if (line == std::string::npos) return overlay.empty() ? settings : text + kKey + overlay + ending;
  const size_t start = line + kKey.size(), length = text.find('\n', start) + 1 - start;

  // Our clock overlays go too: they need the NPU's nodes, and if one overlay fails, the boot script
  // drops them all.
  std::vector<std::string> names, ours;
  std::istringstream words(text.substr(start, length));
  for (std::string name; words >> name;) (IsOurs(name) ? ours : names).push_back(name);
  if (overlay.empty() && ours.empty()) return settings;
  if (!overlay.empty()) {
    names.push_back(overlay);
    std::ranges::copy_if(ours, std::back_inserter(names), SetsSpeeds);
  }
  return text.replace(start, length, Join(names, " ") + ending);
}

fs::path InstalledOverlay(const fs::path& root, const std::string& name) {
  for (const char* prefix : {"usr/local", "usr"}) {
    fs::path file = root / prefix / "share/rocket-npu/overlays" / (name + ".dtbo");
    if (fs::exists(file)) return file;
  }
  Fail(ErrorKind::kDevice, "{}.dtbo is not installed; it is in rocket-npu-overlays", name);
}

// Selects `overlay` in the settings file, and returns whether the file changed.
bool Select(const fs::path& settings, const std::string& overlay) {
  const std::string before(AsText(ReadFile(settings)));
  const std::string after = WithOverlay(before, overlay);
  if (after != before) WriteFile(settings, Bytes(after.begin(), after.end()));
  return after != before;
}

int Conclude(const Options& options, bool reboot, const std::string& message) {
  if (options.json) {
    PrintJson({{"reboot", reboot}, {"message", Printable(message)}});
  } else {
    fmt::print("{}\n", Printable(message));
  }
  return kExitDone;
}

int Enable(const Options& options, const fs::path& settings) {
  const Board board(options.root);
  if (board.soc == nullptr) Fail(ErrorKind::kDevice, "this board has no {}", hw::ChipNames());
  if (board.cores_enabled > 0) return Conclude(options, false, "The NPU is enabled already.");
  // The IOMMU's driver powers the NPU up during the boot, before our module could refuse.
  for (const Check& check : {CheckKernel(board), CheckSettleDelay(board)}) {
    if (check.passed() || options.force) continue;
    Fail(ErrorKind::kDevice, "{}; {}. If you know better, add --force", check.found, check.remedy);
  }
  const std::string name(board.cores_in_tree > 0 ? board.soc->enabling_overlay
                                                 : board.soc->adding_overlay);
  if (name.empty())
    Fail(ErrorKind::kDevice, "the device tree has no NPU; boot Linux 6.18 or later, with its own");
  const fs::path source = InstalledOverlay(options.root, name);
  if (!fs::exists(settings)) {
    Fail(ErrorKind::kDevice,
         "there is no {}, so have your bootloader apply {}. In extlinux.conf, copy it beside the "
         "kernel and name it on an fdtoverlays line",
         settings.string(), source.string());
  }
  const fs::path folder = settings.parent_path() / "overlay-user";
  std::error_code reported_by_the_write;
  fs::create_directory(folder, reported_by_the_write);
  WriteFile(folder / source.filename(), ReadFile(source));
  Select(settings, name);
  return Conclude(options, true,
                  fmt::format("{} now names {}. Reboot. If the board then fails to boot, take that "
                              "name out again on another machine.",
                              settings.string(), name));
}

}  // namespace

int Overlay(const Options& options) {
  const fs::path settings = fs::path(options.root) / "boot/armbianEnv.txt";
  if (options.action == "enable") return Enable(options, settings);
  if (!fs::exists(settings)) {
    Fail(ErrorKind::kDevice, "there is no {}; take the overlay out of your bootloader's settings",
         settings.string());
  }
  const bool changed = Select(settings, "");
  return Conclude(options, changed,
                  settings.string() + (changed ? " no longer names our overlays. Reboot."
                                               : " names no overlay of ours."));
}

}  // namespace rocket::cli
