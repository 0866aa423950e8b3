// SPDX-License-Identifier: MIT
#include "tools/cli/network.h"

#include "tools/cli/inputs.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/compiler/compile.h"
#include "userspace/runtime/model_file.h"
#include "userspace/runtime/session.h"

namespace rocket::cli {
namespace {

void Warn(std::span<const std::string> warnings) {
  const size_t shown = std::min<size_t>(warnings.size(), 5);
  for (const std::string& warning : warnings.first(shown))
    fmt::print(stderr, "rocket: warning: {}\n", Printable(warning));
  if (shown < warnings.size())
    fmt::print(stderr, "rocket: there are more warnings; `rocket inspect --json` lists them\n");
}

// Holds a Program that is compiled already to the command line.
void Adopt(Program& program, const Options& options) {
  Require(options.calibrate.empty(), "it is compiled already, so it cannot be calibrated");
  RequireChoices(program, options.choices);
  RequireEnvironment(program);
  Warn(program.warnings);
  if (!options.normalization) return;
  if (program.normalization != Normalization::kWholeRange &&
      program.normalization != options.normalization) {
    fmt::print(stderr, "rocket: warning: the Program was saved with another --normalize\n");
  }
  program.normalization = *options.normalization;
}

}  // namespace

Network::Network(const Options& options)
    : options_(options),
      normalization_(options.normalization.value_or(Normalization::kWholeRange)) {
  ImportOptions import{.core = options.core.value_or(0)};
  for (const std::string& shape : options.shapes) import.AddShape(shape);
  contents_ = ReadModelFile(options.model, import);
  if (auto* program = std::get_if<Program>(&contents_)) {
    WithContext(options.model, [&] { Adopt(*program, options); });
    normalization_ = program->normalization;
  }
  inputs_ = std::visit([](const auto& one) { return Select(one.tensors, one.inputs); }, contents_);
  if (options.calibrate.empty()) return;
  auto* const imported = &std::get<Graph>(contents_);
  if (!NeedsCalibration(*imported)) {
    fmt::print(stderr, "rocket: the model has nothing to quantise, so --calibrate is not used\n");
    return;
  }
  const Samples samples = FindSamples(options.calibrate, inputs_, normalization_);
  *imported = Quantise(std::move(*imported), samples, ProgressLine("calibrating").Reporter());
}

const Graph& Network::graph() const {
  Require(std::holds_alternative<Graph>(contents_),
          "{} is compiled already, so its layers cannot be checked; give the model that it was "
          "compiled from",
          options_.model);
  return std::get<Graph>(contents_);
}

Program Network::Build(const Device* device, bool keeps_layers) {
  if (auto* saved = std::get_if<Program>(&contents_)) return std::move(*saved);
  CompileOptions options =
      device == nullptr ? options_.compile : OptionsFor(*device, options_.compile);
  options.reuse_memory = !keeps_layers;
  Program program = Compile(graph(), options);
  program.normalization = normalization_;
  if (!keeps_layers) contents_ = Graph();
  return program;
}

}  // namespace rocket::cli
