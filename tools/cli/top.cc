// SPDX-License-Identifier: MIT
#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/device/activity.h"

namespace rocket::cli {
namespace {

// Reads the driver's counters at one moment.
struct Sample {
  Sample() {
    for (BoundCore& core : BoundCores()) {
      if (core.index) cores.emplace(*core.index, std::move(core));
    }
    if (cores.empty())
      Fail(ErrorKind::kDevice, "no core is bound to this project's rocket.ko; see rocket info");
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  std::map<int, BoundCore> cores;
  std::map<uint64_t, ClientUse> clients = Clients();
};

// A client or core that appeared or was rebound since the last sample counts from 0.
double Growth(Counters now, Counters before, const std::string& name) {
  return now[name] - (before[name] <= now[name] ? before[name] : 0);
}

// A job is counted when it ends, so a long job can add more time than the interval lasted.
Json Compare(Sample& before, Sample& now) {
  const double seconds = std::chrono::duration<double>(now.time - before.time).count();
  Json json{{"seconds", seconds}, {"cores", Json::array()}, {"clients", Json::array()}};
  for (auto& [index, core] : now.cores) {
    const Counters& earlier = before.cores[index].counters;
    json["cores"].push_back(
        {{"core", index},
         {"power", core.power},
         {"load", std::min(Growth(core.counters, earlier, "busy_ns") / 1e9 / seconds, 1.0)},
         {"jobs_per_second", Growth(core.counters, earlier, "jobs") / seconds},
         {"counters", core.counters}});
  }
  for (auto& [id, client] : now.clients) {
    const Counters& earlier = before.clients[id].values;
    json["clock_hz"] = client.values["drm-curfreq-npu"];
    json["clients"].push_back(
        {{"client", id},
         {"pid", client.pid},
         {"command", client.command},
         {"load", Growth(client.values, earlier, "drm-engine-npu") / 1e9 / seconds},
         {"jobs_per_second", Growth(client.values, earlier, "rocket-jobs") / seconds},
         {"memory_bytes", client.values["drm-total-memory"]}});
  }
  return json;
}

void PrintSampleAsText(const Json& json) {
  const auto percent = [](const Json& row) {
    return fmt::format("{:.1f}%", 100 * row["load"].get<double>());
  };
  const auto rate = [](const Json& row) {
    return fmt::format("{:.1f}", row["jobs_per_second"].get<double>());
  };
  Table cores{{"core", "power", "load", "jobs/s", "timeouts", "faults", "power cycles"}};
  for (const Json& core : json["cores"]) {
    cores.push_back({core["core"].dump(), core["power"], percent(core), rate(core)});
    for (const char* name : {"timeouts", "faults", "power_cycles"}) {
      cores.back().push_back(std::to_string(core["counters"].value(name, uint64_t{0})));
    }
  }
  Print(cores);
  if (json["clients"].empty()) {
    fmt::print("\nno client{}\n", geteuid() == 0 ? "" : " of yours; root sees everyone's");
    return;
  }
  fmt::print("\nclock: {:.0f} MHz\n", json["clock_hz"].get<double>() / 1e6);
  Table clients{{"pid", "load", "jobs/s", "memory", "command"}};
  for (const Json& client : json["clients"]) {
    clients.push_back({client["pid"].dump(), percent(client), rate(client),
                       fmt::format("{:.1f} MiB", client["memory_bytes"].get<double>() / (1 << 20)),
                       client["command"]});
  }
  Print(clients);
}

}  // namespace

int Top(const Options& options) {
  const bool live = isatty(STDOUT_FILENO) != 0 && !options.json;
  const int64_t count = options.count.value_or(live ? INT32_MAX : 1);
  Sample before;
  for (int64_t i = 0; i < count; ++i) {
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval));
    Sample now;
    fmt::print("{}", live ? "\x1b[H\x1b[J" : i > 0 && !options.json ? "\n" : "");
    (options.json ? PrintJson : PrintSampleAsText)(Compare(before, now));
    std::fflush(stdout);
    before = std::move(now);
  }
  return kExitDone;
}

}  // namespace rocket::cli
