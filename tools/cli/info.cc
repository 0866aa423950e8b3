// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/cli/checks.h"
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"

namespace rocket::cli {
namespace {

void PrintChecks(std::FILE* stream, const std::vector<Check>& checks) {
  for (const Check& check : checks) {
    fmt::print(stream, "{:5}{:10}{}\n", check.passed() ? "ok" : "NO", check.name,
               Printable(check.found));
    if (!check.passed()) fmt::print(stream, "{:15}-> {}\n", "", check.remedy);
  }
}

void PrintInfoAsJson(const DeviceInfo& info, const std::vector<Check>& checks) {
  Json listed = Json::array();
  for (const Check& check : checks) {
    listed.push_back({{"name", check.name},
                      {"passed", check.passed()},
                      {"found", Printable(check.found)},
                      {"remedy", check.passed() ? Json() : Json(check.remedy)}});
  }
  PrintJson({{"device", info.name},
             {"simulated", info.is_sim},
             {"soc", info.soc},
             {"cores", info.cores},
             {"features", info.features},
             {"clock_hz", info.clock_hz == 0 ? Json() : Json(info.clock_hz)},
             {"concurrency", info.concurrency},
             {"checks", listed}});
}

void PrintInfoAsText(const DeviceInfo& info, const std::vector<Check>& checks) {
  Table table{{"device", info.name + (info.is_sim ? " (a model of the NPU, in this process)" : "")},
              {"soc", info.soc},
              {"cores", fmt::format("{}", fmt::join(info.cores, ", "))},
              {"features", info.features.empty() ? "none: this driver has only mainline's ioctls"
                                                 : Join(info.features, ", ")}};
  if (info.clock_hz != 0) {
    table.push_back({"clock", fmt::format("{:.0f} MHz, at which {} job(s) can run at once",
                                          info.clock_hz / 1e6, info.concurrency)});
  }
  Print(table);
  if (!checks.empty()) fmt::print("\n");
  PrintChecks(stdout, checks);
}

}  // namespace

int Info(const Options& options) {
  const auto board = NamesSim(options.device) ? std::nullopt : std::optional(Board(options.root));
  std::vector<Check> checks = board ? CheckBoard(*board) : std::vector<Check>();
  std::unique_ptr<Device> device;
  try {
    device = OpenChosenDevice(options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kDevice) PrintChecks(stderr, checks);
    throw;
  }
  Require(device->info().has_npu(), "the device cpu has no NPU to describe");
  if (!device->info().is_sim) {
    // A container hides the device tree, but only a supported SoC's node can be opened.
    if (board && board->soc == nullptr)
      checks = {{"board", "an " + device->info().soc + ", says its driver"}};
    checks.push_back(CheckCores(*device));
  }
  (options.json ? PrintInfoAsJson : PrintInfoAsText)(device->info(), checks);
  return std::ranges::all_of(checks, &Check::passed) ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
