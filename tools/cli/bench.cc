// SPDX-License-Identifier: MIT
#include "tools/cli/inputs.h"
#include "tools/cli/network.h"
#include "tools/cli/report.h"
#include "tools/cli/trace.h"
#include "userspace/base/text.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/npu/chips.h"

namespace rocket::cli {
namespace {

Json TrafficJson(const hw::Chip& chip, const cost::Traffic& traffic) {
  return {{"tasks", traffic.tasks},
          {"direct_macs", traffic.direct_macs},
          {"depthwise_macs", traffic.depthwise_macs},
          {"mac_cycles", traffic.cycles(chip)},
          {"weight_bytes", traffic.weight_bytes},
          {"read_bytes", traffic.read_bytes},
          {"written_bytes", traffic.written_bytes}};
}

Json Modelled(const Program& program, const cost::Estimate& estimate, double mhz) {
  double macs = 0;
  for (const Placement& placement : program.placements) macs += placement.macs;
  Json json{{"mhz", mhz}, {"total_us", estimate.time}, {"npu_us", estimate.npu_time}};
  for (size_t kind = 1; kind < std::size(kSpanNames); ++kind) {
    json[fmt::format("{}_us", kSpanNames[kind])] =
        estimate.TimeOf(static_cast<cost::Span::Kind>(kind));
  }
  json["frame_period_us"] = estimate.FramePeriod();
  json["mac_limit_us"] = macs / estimate.chip.rates.macs_per_cycle / mhz;
  json["bandwidth_limit_us"] = cost::MemoryTime(estimate.chip, estimate.traffic);
  return json;
}

Json Measured(const Timing& timing, const DeviceInfo& device) {
  return {{"device", device.name},
          {"simulated", device.is_sim},
          {"clock_mhz", device.clock_hz / 1e6},
          {"runs", timing.frames.size()},
          {"least_us", timing.Percentile(0)},
          {"median_us", timing.Percentile(0.5)},
          {"p90_us", timing.Percentile(0.9)},
          {"p99_us", timing.Percentile(0.99)},
          {"most_us", timing.Percentile(1)},
          {"frames_per_second", timing.FramesPerSecond()},
          {"synced_to_npu", timing.to_npu.bytes},
          {"synced_to_cpu", timing.to_cpu.bytes}};
}

void PrintBenchAsText(const Json& report) {
  const auto number = [](const Json& of, const char* key) { return of[key].get<double>(); };
  Table table{{"#", "tasks", "MAC cycles", "weights KiB", "read KiB", "written KiB", "modelled us",
               "operator"}};
  for (const Json& layer : report["layers"]) {
    auto& row = table.emplace_back();
    for (const auto& [key, unit] : {std::pair("index", 1),
                                    {"tasks", 1},
                                    {"mac_cycles", 1},
                                    {"weight_bytes", 1024},
                                    {"read_bytes", 1024},
                                    {"written_bytes", 1024},
                                    {"us", 1}}) {
      row.push_back(fmt::format("{:.0f}", number(layer, key) / unit));
    }
    row.push_back(layer["operator"]);
  }
  Print(table);
  const Json& model = report["modelled"];
  const auto ms = [&](const Json& of, const char* key) {
    return fmt::format("{:.2f}", number(of, key) / 1e3);
  };
  fmt::print(
      "modelled at {:.0f} MHz: {} ms, of which the NPU {}, submits {}, syncs {}, layout {}, CPU "
      "operators {}\n",
      number(model, "mhz"), ms(model, "total_us"), ms(model, "npu_us"), ms(model, "submits_us"),
      ms(model, "syncs_us"), ms(model, "layout_us"), ms(model, "cpu_us"));
  fmt::print("its limits: {} ms for the multiply-accumulates, {} ms for the bytes moved\n",
             ms(model, "mac_limit_us"), ms(model, "bandwidth_limit_us"));
  if (!report.contains("measured")) return;
  const Json& timed = report["measured"];
  fmt::print("each run: {} submit(s), {} ioctl(s), {} bytes synced to the NPU and {} to the CPU\n",
             number(report, "submits"), number(report, "ioctls"), number(timed, "synced_to_npu"),
             number(timed, "synced_to_cpu"));
  fmt::print(
      "{} run(s) on {}: median {} ms; least {}, 90% {}, 99% {}, most {}; {:.1f} frames a second\n",
      number(timed, "runs"),
      timed["simulated"] ? "the simulator, whose time is no NPU's"
      : number(timed, "clock_mhz") > 0
          ? fmt::format("{} at {:.0f} MHz", Printable(timed["device"].get<std::string>()),
                        number(timed, "clock_mhz"))
          : Printable(timed["device"].get<std::string>()),
      ms(timed, "median_us"), ms(timed, "least_us"), ms(timed, "p90_us"), ms(timed, "p99_us"),
      ms(timed, "most_us"), number(timed, "frames_per_second"));
}

}  // namespace

int Bench(const Options& options) {
  RequireOtherFile(options.trace, options.model, "model");
  const bool bare = evidence::IsBareStream(options.model);
  const auto device = bare || options.runs == 0 ? nullptr : OpenChosenDevice(options);
  std::vector<Bytes> inputs;
  std::optional<Network> network;
  Program program;
  if (bare) {
    Require(options.calibrate.empty() && options.shapes.empty() && options.inputs.empty(),
            "{} is no model, so it takes no --calibrate, --shape or --input", options.model);
    program = evidence::LoadStream(options.model, {});
    WithContext(options.model, [&] { RequireChoices(program, options.choices); });
  } else {
    inputs = network.emplace(options).ReadInputs().data;
    program = network->model().Compile(device.get());
    NoteDeclined(program);
  }
  const double mhz =
      options.mhz.value_or(device && device->info().clock_hz > 0 ? device->info().clock_hz / 1e6
                                                                 : program.chip->rates.default_mhz);
  const cost::Estimate estimate(program, DecoderFor, mhz);
  Json report{{"modelled_ms", estimate.time / 1e3},
              {"npu_mac_share", program.NpuShare()},
              {"modelled", Modelled(program, estimate, mhz)},
              {"traffic", TrafficJson(estimate.chip, estimate.traffic)},
              {"layers", Json::array()},
              {"tasks", Json::array()}};
  const bool named = std::ranges::any_of(
      estimate.spans, [](const cost::Span& span) { return span.op.has_value(); });
  for (const auto& [index, layer] : estimate.Layers(named)) {
    Json row{{"index", index},
             {"operator", named ? Printable(program.placements[index].name) : "task"},
             {"us", layer.time}};
    row.update(TrafficJson(estimate.chip, layer.traffic));
    report["layers"].push_back(std::move(row));
  }
  for (const cost::Span& span : estimate.spans) {
    if (span.kind != cost::Span::Kind::kTask) continue;
    report["tasks"].emplace_back(TrafficJson(estimate.chip, span.traffic))["layer"] =
        span.op ? Json(*span.op) : Json();
  }
  const std::vector<Placement> placements = std::move(program.placements);
  program = {};  // This frees the packed weights once they are on the device.
  std::vector<Timing::Frame> frames;
  if (device) {
    network->model().Load(*device);
    const Timing timing(network->model(), inputs,
                        options.runs.value_or(device->info().is_sim ? 3 : 200), options);
    report["submits"] = timing.submits;
    report["ioctls"] = timing.ioctls;
    report["bytes_synced"] = timing.to_npu.bytes + timing.to_cpu.bytes;
    report["measured"] = Measured(timing, device->info());
    frames = timing.frames;
  }
  if (!options.trace.empty())
    WriteTrace(options.trace, estimate, placements, frames, options.depth,
               device ? device->info().name : "");
  (options.json ? PrintJson : PrintBenchAsText)(report);
  return kExitDone;
}

}  // namespace rocket::cli
