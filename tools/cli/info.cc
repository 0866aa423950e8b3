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
               {"features", info.features}});
    return kExitDone;
  }
  Print({{"device", info.name + (info.is_sim ? " (a model of the NPU, in this process)" : "")},
         {"soc", info.soc},
         {"cores", fmt::format("{}", fmt::join(info.cores, ", "))},
         {"features", Join(info.features, ", ")}});
  return kExitDone;
}

}  // namespace rocket::cli
