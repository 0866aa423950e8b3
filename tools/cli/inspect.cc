// SPDX-License-Identifier: MIT
#include <fmt/core.h>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/compiler/compile.h"
#include "userspace/import/model.h"

namespace rocket::cli {
namespace {

struct Totals {
  size_t submits = 0;
  size_t tasks = 0;
  int64_t constant_bytes = 0;
  int64_t activation_bytes = 0;
};

Totals AddUp(const Program& program) {
  Totals totals;
  for (const Step& step : program.steps) totals.submits += std::holds_alternative<NpuStep>(step);
  for (const Placement& placement : program.placements) totals.tasks += placement.tasks;
  for (const BufferPlan& buffer : program.buffers) {
    (buffer.constants.empty() ? totals.activation_bytes : totals.constant_bytes) += buffer.size;
  }
  return totals;
}

void PrintAsJson(const Program& program, const Totals& totals) {
  Json json{{"inputs", Json::array()},
            {"outputs", Json::array()},
            {"operators", Json::array()},
            {"submits", totals.submits},
            {"tasks", totals.tasks},
            {"constant_bytes", totals.constant_bytes},
            {"activation_bytes", totals.activation_bytes}};
  for (const TensorId id : program.inputs) json["inputs"] += TensorJson(program.tensors[id]);
  for (const TensorId id : program.outputs) json["outputs"] += TensorJson(program.tensors[id]);
  for (const Placement& placement : program.placements) {
    json["operators"].push_back({{"operator", placement.name},
                                 {"runs_on", placement.on_npu() ? "NPU" : "CPU"},
                                 {"why_cpu", placement.on_npu() ? Json() : Json(placement.why_cpu)},
                                 {"tasks", placement.tasks},
                                 {"output", TensorJson(program.tensors[placement.output])}});
  }
  PrintJson(json);
}

void PrintAsText(const Program& program, const Totals& totals) {
  for (const TensorId id : program.inputs)
    fmt::print("input {}\n", TensorText(program.tensors[id]));
  Table table{{"#", "operator", "output", "runs on", "tasks, or why not"}};
  for (const Placement& placement : program.placements) {
    table.push_back({std::to_string(table.size() - 1), placement.name,
                     Describe(program.tensors[placement.output].shape),
                     placement.on_npu() ? "NPU" : "CPU",
                     placement.on_npu() ? std::to_string(placement.tasks) : placement.why_cpu});
  }
  Print(table);
  for (const TensorId id : program.outputs) {
    fmt::print("output {}\n", TensorText(program.tensors[id]));
  }
  fmt::print("{} task(s) in {} submit(s); NPU memory: {} KiB constants, {} KiB activations\n",
             totals.tasks, totals.submits, DivideUp(totals.constant_bytes, 1024),
             DivideUp(totals.activation_bytes, 1024));
}

}  // namespace

int Inspect(const Options& options) {
  const Program program = Compile(LoadModel(options.model), options.compile);
  (options.json ? PrintAsJson : PrintAsText)(program, AddUp(program));
  return kExitDone;
}

}  // namespace rocket::cli
