// SPDX-License-Identifier: MIT
#include "tools/cli/network.h"

#include "tools/cli/detections.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/npu/compile.h"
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

Network::Network(const Options& options) : options_(options), files_(options.inputs) {
  ImportOptions import{.core = options.core.value_or(0),
                       .array_shape = std::bind_front(&Network::ArrayShape, this)};
  for (const std::string& shape : options.shapes) import.AddShape(shape);
  contents_ = ReadModelFile(options.model, import);
  preprocessing_.normalization = options.normalization.value_or(Normalization::kWholeRange);
  if (auto* program = std::get_if<Program>(&contents_)) {
    WithContext(options.model, [&] { Adopt(*program, options); });
    preprocessing_.normalization = program->normalization;
  }
  std::visit(
      [this](const auto& one) {
        inputs_ = Select(one.tensors, one.inputs);
        preprocessing_.letterbox = IsYolo(inputs_, Select(one.tensors, one.outputs));
      },
      contents_);
  if (options.calibrate.empty()) return;
  auto& imported = std::get<Graph>(contents_);
  if (!NeedsCalibration(imported)) {
    fmt::print(stderr, "rocket: the model has nothing to quantise, so --calibrate is not used\n");
    return;
  }
  Samples samples = Folder().For(inputs_, preprocessing_);
  for (const auto& range : Folder().ImageRanges(inputs_, preprocessing_.normalization)) {
    samples.image_ranges.emplace_back();
    if (range) samples.image_ranges.back() = Interval(range->least, range->most);
  }
  Calibrated calibrated =
      Quantise(imported, samples, options.compile, ProgressLine("calibrating").Reporter());
  imported = std::move(calibrated.graph);
  for (const std::string& line : calibrated.report) fmt::print(stderr, "rocket: {}\n", line);
}

std::optional<Shape> Network::ArrayShape(size_t input, size_t count) {
  std::optional<Shape> shape = files_.ArrayShape(input, count);
  if (shape || options_.calibrate.empty()) return shape;
  shape = Folder().ArrayShape(input, count);
  // The input is one image then, whatever batches the samples come in.
  if (shape && shape->size() == 4 && !files_.empty()) shape->front() = 1;
  return shape;
}

const SampleFolder& Network::Folder() {
  return folder_ ? *folder_ : folder_.emplace(options_.calibrate);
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
  program.normalization = preprocessing_.normalization;
  if (!keeps_layers) contents_ = Graph();
  return program;
}

}  // namespace rocket::cli
