// SPDX-License-Identifier: MIT
#include "tools/cli/network.h"
#include "tools/cli/timing.h"
#include "tools/cli/tokens.h"
#include "userspace/base/text.h"
#include "userspace/frontends/gguf/gguf.h"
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
          {"written_bytes", traffic.written_bytes},
          {"results", traffic.results}};
}

Json Modelled(const Program& program, const cost::Estimate& estimate, double mhz) {
  double macs = 0;  // One in fp16 takes as long as two in int8.
  for (const Placement& placement : program.placements)
    macs += placement.macs * (placement.half ? 2 : 1);
  Json json{{"mhz", mhz}, {"total_us", estimate.time}, {"npu_us", estimate.npu_time}};
  for (size_t kind = 1; kind < std::size(kSpanNames); ++kind) {
    json[fmt::format("{}_us", kSpanNames[kind])] =
        estimate.TimeOf(static_cast<cost::Span::Kind>(kind));
  }
  json["host_instructions"] = estimate.host_instructions;
  json["shared_limit_us"] = cost::MemoryTime(estimate.chip, estimate.traffic, estimate.chip.cores);
  json["frame_period_us"] = estimate.FramePeriod();
  json["mac_limit_us"] = macs / estimate.chip.rates.macs_per_cycle / mhz;
  json["bandwidth_limit_us"] = cost::MemoryTime(estimate.chip, estimate.traffic);
  return json;
}

void PrintBenchAsText(const Json& report) {
  const auto number = [](const Json& of, const char* key) { return of[key].get<double>(); };
  Table table{{"#", "tasks", "MAC cycles", "weights KiB", "read KiB", "written KiB", "modelled us",
               "operator"}};
  for (const Json& layer : report["layers"]) {
    const auto cell = [&](const char* key, int unit = 1) {
      return fmt::format("{:.0f}", number(layer, key) / unit);
    };
    table.push_back({cell("index"), cell("tasks"), cell("mac_cycles"), cell("weight_bytes", 1024),
                     cell("read_bytes", 1024), cell("written_bytes", 1024), cell("us"),
                     layer["operator"]});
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
  std::string device = Printable(timed["device"].get<std::string>());
  if (timed["clock_mhz"] > 0) device += fmt::format(" at {:.0f} MHz", number(timed, "clock_mhz"));
  fmt::print(
      "{} run(s) on {}: median {} ms; least {}, 90% {}, 99% {}, most {}; {:.1f} frames a second\n",
      number(timed, "runs"), timed["simulated"] ? "the simulator, whose time is no NPU's" : device,
      ms(timed, "median_us"), ms(timed, "least_us"), ms(timed, "p90_us"), ms(timed, "p99_us"),
      ms(timed, "most_us"), number(timed, "frames_per_second"));
}

}  // namespace

int Bench(const Options& options) {
  RequireOtherFile(options.trace, options.model, "model");
  if (std::error_code absent; std::filesystem::is_regular_file(options.model, absent)) {
    const SourceFile file(options.model);
    if (LooksLikeGguf(file.contents())) return BenchTokens(options, file.contents());
  }
  const bool bare = evidence::IsBareStream(options.model);
  // Even with no run, the device says which chip and driver to model.
  const bool times = !bare && options.runs != 0;
  const auto device = (times ? OpenChosenDevice : OpenDeviceToCompileFor)(options);
  std::vector<Bytes> inputs;
  std::optional<Network> network;
  Program program;
  if (bare) {
    Require(options.calibrate.empty() && options.shapes.empty() && options.signature.empty() &&
                options.inputs.empty(),
            "{} is no model, so it takes no --calibrate, --shape, --signature or --input",
            options.model);
    program = evidence::LoadStream(options.model, {});
    WithContext(options.model, [&] { RequireChoices(program, options.choices); });
  } else {
    inputs = network.emplace(options).ReadInputs().data;
    if (times) network->model().Load(*device);
    program =
        times ? network->model().loaded()->WithConstants() : network->model().Compile(device.get());
    NoteDeclined(program);
  }
  const double mhz = ClockFor(options, *device, *program.chip);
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
  program = {};  // This frees the copy of the packed weights.
  std::vector<TimedFrame> frames;
  if (times) frames = TimeRuns(network->model(), inputs, options, report);
  if (!options.trace.empty())
    WriteTrace(options, estimate, placements, frames, times ? device->info().name : "");
  (options.json ? PrintJson : PrintBenchAsText)(report);
  return kExitDone;
}

}  // namespace rocket::cli
