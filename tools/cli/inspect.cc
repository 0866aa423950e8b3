// SPDX-License-Identifier: MIT
// `inspect` and `compile`, which describe a Program alike.
#include <fmt/core.h>

#include <cmath>

#include "tools/cli/commands.h"
#include "tools/cli/network.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/segments.h"
#include "userspace/program/estimate.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/session.h"

namespace rocket::cli {
namespace {

struct Totals {
  size_t submits = 0;
  size_t tasks = 0;
  int64_t constant_bytes = 0;
  int64_t activation_bytes = 0;
  double modelled_us = 0;
  double npu_time_share = 0;
  std::vector<double> operator_us;
};

Totals AddUp(const Program& program) {
  const cost::Estimate estimate(program, DecoderFor, program.chip->rates.default_mhz);
  Totals totals{.modelled_us = estimate.time,
                .npu_time_share = estimate.time > 0 ? estimate.npu_time / estimate.time : 0,
                .operator_us = std::vector<double>(program.placements.size())};
  for (const auto& [index, layer] : estimate.Layers()) totals.operator_us[index] = layer.time;
  for (const Step& step : program.steps) totals.submits += std::holds_alternative<NpuStep>(step);
  for (const Placement& placement : program.placements) totals.tasks += placement.tasks;
  for (const BufferPlan& buffer : program.buffers) {
    (buffer.constants.empty() ? totals.activation_bytes : totals.constant_bytes) += buffer.size;
  }
  return totals;
}

Json AsJson(const Program& program, const Totals& totals) {
  Json json{{"inputs", Json::array()},
            {"outputs", Json::array()},
            {"operators", Json::array()},
            {"submits", totals.submits},
            {"tasks", totals.tasks},
            {"constant_bytes", totals.constant_bytes},
            {"activation_bytes", totals.activation_bytes},
            {"live_bytes", program.live_bytes},
            {"npu_share", program.NpuShare()},
            {"npu_time_share", totals.npu_time_share},
            {"modelled_ms", totals.modelled_us / 1e3},
            {"forms", FormsOf(program).Names()},
            {"warnings", program.warnings}};
  for (const TensorId id : program.inputs) json["inputs"] += TensorJson(program.tensors[id]);
  for (const TensorId id : program.outputs) json["outputs"] += TensorJson(program.tensors[id]);
  std::map<size_t, FormSet> forms = FormsByOperator(program);
  for (const Placement& placement : program.placements) {
    json["operators"].push_back({{"operator", placement.name},
                                 {"runs_on", placement.on_npu() ? "NPU" : "CPU"},
                                 {"why_cpu", placement.on_npu() ? Json() : Json(placement.why_cpu)},
                                 {"fp16", placement.half},
                                 {"route", placement.route},
                                 {"forms", forms[json["operators"].size()].Names()},
                                 {"macs", placement.macs},
                                 {"tasks", placement.tasks},
                                 {"modelled_us", totals.operator_us[json["operators"].size()]},
                                 {"output", TensorJson(program.tensors[placement.output])}});
  }
  return json;
}

void PrintTotals(const Program& program, const Totals& totals) {
  fmt::print("{:.2f}% of the multiply-accumulates are on the NPU\n",
             std::floor(program.NpuShare() * 1e4) / 100);
  fmt::print("{} task(s) in {} submit(s); NPU memory: {} KiB constants, {} KiB activations\n",
             totals.tasks, totals.submits, DivideUp(totals.constant_bytes, 1024),
             DivideUp(totals.activation_bytes, 1024));
  fmt::print(
      "modelled at {} MHz: {:.2f} ms, of which {:.0f}% is the NPU's; rocket bench has each layer's "
      "share\n",
      program.chip->rates.default_mhz, totals.modelled_us / 1e3,
      std::floor(100 * totals.npu_time_share));
}

void PrintAsText(const Program& program, const Totals& totals) {
  for (const TensorId id : program.inputs)
    fmt::print("input {}\n", TensorText(program.tensors[id]));
  Table table{{"#", "operator", "output", "runs on", "tasks", "how, or why not"}};
  for (const Placement& placement : program.placements) {
    table.push_back(
        {std::to_string(table.size() - 1), placement.name,
         Describe(program.tensors[placement.output].shape),
         placement.half       ? "NPU, fp16"
         : placement.on_npu() ? "NPU"
                              : "CPU",
         placement.on_npu() ? std::to_string(placement.tasks) : "",
         placement.on_npu() || placement.folded
             ? placement.route
             : placement.why_cpu + (placement.in_cubes ? "; it works in the NPU's layout" : "")});
  }
  Print(table);
  for (const TensorId id : program.outputs) {
    fmt::print("output {}\n", TensorText(program.tensors[id]));
  }
  if (totals.submits > 0) fmt::print("forms: {}\n", Join(FormsOf(program).Names(), ", "));
  PrintTotals(program, totals);
}

const Program& Build(const Options& options, Network& network) {
  const auto device = OpenDeviceToCompileFor(options);
  const bool compiled = network.model().graph() == nullptr;
  Program& program = network.model().Compile(device.get());
  program.normalization = network.preprocessing().normalization;
  // Nothing can be left out of a compiled one, so the driver must take it as it is.
  if (compiled && !options.device.empty()) const Session trial(*device, program);
  return program;
}

// Prints the graph as the pass of --after has left it.
int ListGraph(Options options) {
  const std::vector<std::string> passes = PassNames();
  if (std::ranges::find(passes, options.after) < std::ranges::find(passes, "calibrate"))
    options.calibrate.clear();
  Network network(options);
  Require(network.model().graph() != nullptr,
          "{} is compiled already, so no pass runs on it; give the model that it was compiled from",
          options.model);
  CompileOptions compile = options.compile;
  compile.reuse_memory = true;
  const auto device = OpenDeviceToCompileFor(options);
  compile = OptionsFor(*device, compile).Forbid(FailedForms(*device));
  Json steps = Json::array();
  Table table{{"step", "inputs", "outputs", "notes"}};
  for (const ListedStep& step : ListAfter(options.after, network.graph(), compile)) {
    steps.push_back({{"step", step.name},
                     {"inputs", step.inputs},
                     {"outputs", step.outputs},
                     {"notes", step.notes}});
    table.push_back(
        {step.name, Join(step.inputs, " "), Join(step.outputs, ", "), Join(step.notes, ", ")});
  }
  options.json ? PrintJson({{"after", options.after}, {"steps", steps}}) : Print(table);
  return kExitDone;
}

// Returns the Program of each stage for the inputs of the command line. All but the last must run.
std::vector<Program> StagesOf(Network& network, Device& device) {
  std::vector<Bytes> slots = network.ReadInputs().data;
  network.model().Load(device);
  std::vector<Program> programs;
  network.model().RunStages(Transformed(network.inputs(), &Tensor::shape), [&](const Stage& stage) {
    if (stage.loaded) programs.push_back(stage.loaded->WithConstants());
    if (stage.loaded && stage.answer) {
      const auto inputs = Transformed(stage.sources, [&](size_t slot) { return slots[slot]; });
      for (Bytes& output : Session(stage.loaded).Run(inputs)) slots.push_back(std::move(output));
    }
    return stage.answer ? ByteView(slots[*stage.answer]) : ByteView();
  });
  return programs;
}

void InspectStages(const Options& options, Network& network, const std::vector<Program>& programs) {
  const Program& last = programs.back();
  Json json{{"inputs", Transformed(network.inputs(), TensorJson)},
            {"outputs", Transformed(Select(last.tensors, last.outputs), TensorJson)},
            {"operators", Json::array()},
            {"npu_share", network.model().NpuShare()}};
  for (size_t i = 0; i < programs.size(); ++i) {
    const Totals totals = AddUp(programs[i]);
    const Json stage = json["stages"].emplace_back(AsJson(programs[i], totals));
    for (const Json& op : stage["operators"]) json["operators"].emplace_back(op)["stage"] = i;
    json["submits"] = json.value("submits", size_t{0}) + totals.submits;
    json["tasks"] = json.value("tasks", size_t{0}) + totals.tasks;
    json["modelled_ms"] = json.value("modelled_ms", 0.0) + totals.modelled_us / 1e3;
    if (options.json) continue;
    fmt::print("stage {}\n", i);
    PrintAsText(programs[i], totals);
    fmt::print("\n");
  }
  if (options.json) return PrintJson(json);
  fmt::print(
      "the data decides some sizes, so it is compiled as it runs; those {} stage(s) are for {}\n"
      "in all, {:.2f}% of the multiply-accumulates are on the NPU, in {} submit(s)\n",
      programs.size(), options.inputs.empty() ? "seeded noise" : "the inputs given",
      std::floor(network.model().NpuShare() * 1e4) / 100, json["submits"].dump());
}

void InspectPorts(const Options& options, const Model& model) {
  if (options.json) {
    return PrintJson({{"inputs", Transformed(model.inputs(), TensorJson)},
                      {"outputs", Transformed(model.outputs(), TensorJson)}});
  }
  for (const Tensor& input : model.inputs()) fmt::print("input {}\n", TensorText(input));
  for (const Tensor& output : model.outputs()) fmt::print("output {}\n", TensorText(output));
  fmt::print(
      "a size of -1 is open, and the model is compiled for each size that it runs at; give "
      "--shape or --input to see where its operators then run\n");
}

}  // namespace

int Inspect(const Options& options) {
  if (!options.after.empty()) return ListGraph(options);
  std::unique_ptr<Device> device;  // It must outlive the model.
  Network network(options);
  if (!network.model().has_sizes() && options.shapes.empty() && options.inputs.empty()) {
    InspectPorts(options, network.model());
  } else if (network.model().deferred()) {
    device = OpenDeviceToCompileFor(options);
    InspectStages(options, network, StagesOf(network, *device));
  } else {
    const Program& program = Build(options, network);
    options.json ? PrintJson(AsJson(program, AddUp(program)))
                 : PrintAsText(program, AddUp(program));
  }
  return kExitDone;
}

int CompileToFile(const Options& options) {
  RequireOtherFile(options.output, options.model, "model");
  Network network(options);
  const Program& program = Build(options, network);
  NoteDeclined(program);
  const Bytes saved = EncodeProgram(program);
  network.model().RequireUnchanged();
  WriteFile(options.output, saved);
  if (options.json) {
    PrintJson(AsJson(program, AddUp(program)));
  } else {
    PrintTotals(program, AddUp(program));
    fmt::print("saved as {}\n", Printable(options.output));
  }
  return kExitDone;
}

}  // namespace rocket::cli
