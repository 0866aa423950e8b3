// SPDX-License-Identifier: MIT
#include <fmt/format.h>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/text.h"

namespace rocket::cli {

int Info(const Options& options) {
  const auto device = OpenChosenDevice(options);
  const DeviceInfo& info = device->info();
  if (options.json) {
    PrintJson({{"device", info.name},
               {"simulated", info.is_sim},
               {"soc", info.soc},
               {"cores", info.cores},
               {"features", info.features},
               {"clock_hz", info.clock_hz == 0 ? Json() : Json(info.clock_hz)},
               {"concurrency", info.concurrency}});
    return kExitDone;
  }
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
  return kExitDone;
}

}  // namespace rocket::cli
