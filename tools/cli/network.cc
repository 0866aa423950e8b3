// SPDX-License-Identifier: MIT
#include "tools/cli/network.h"

#include "tools/cli/detections.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/passes/calibration/quantise.h"

namespace rocket::cli {
namespace {

void Warn(std::span<const std::string> warnings) {
  const size_t shown = std::min<size_t>(warnings.size(), 5);
  for (const std::string& warning : warnings.first(shown))
    fmt::print(stderr, "rocket: warning: {}\n", Printable(warning));
  if (shown < warnings.size())
    fmt::print(stderr, "rocket: there are more warnings; `rocket inspect --json` lists them\n");
}

CompileOptions CompileOptionsOf(const Options& options, bool keeps_layers) {
  CompileOptions compile = options.compile;
  compile.reuse_memory = !keeps_layers;
  return compile;
}

}  // namespace

Network::Network(const Options& options, bool keeps_layers)
    : options_(options),
      files_(options.inputs),
      model_(SourceFile(options.model), ImportOptionsOf(), CompileOptionsOf(options, keeps_layers),
             options.choices) {
  Normalization saved = Normalization::kWholeRange;
  if (model_.graph() == nullptr && !model_.deferred()) {
    const Program& program = model_.Compile(nullptr);
    Warn(program.warnings);
    saved = program.normalization;
  }
  preprocessing_.normalization =
      options.pixels ? Normalization::kWholeRange : options.normalization.value_or(saved);
  if (saved != Normalization::kWholeRange && saved != preprocessing_.normalization)
    fmt::print(stderr, "rocket: warning: the Program was saved with another --normalize\n");
  preprocessing_.letterbox = !model_.deferred() && IsYolo(inputs(), model_.outputs());
  if (!options.calibrate.empty()) Calibrate();
}

Inputs Network::ReadInputs() {
  model_.RequireSizes();
  return files_.Decode(inputs(), preprocessing_);
}

ImportOptions Network::ImportOptionsOf() {
  ImportOptions import{.signature = options_.signature,
                       .float16_ports = options_.float16_ports,
                       .core = options_.core.value_or(0),
                       .array_shape = std::bind_front(&Network::ArrayShape, this)};
  if (options_.pixels) import.pixels = options_.normalization.value_or(Normalization::kWholeRange);
  for (const std::string& shape : options_.shapes) import.AddShape(shape);
  return import;
}

void Network::Calibrate() {
  model_.RequireNotDeferred();
  Require(model_.graph() != nullptr, "{}: it is compiled already, so it cannot be calibrated",
          options_.model);
  if (!NeedsCalibration(graph())) {
    fmt::print(stderr, "rocket: the model has nothing to quantise, so --calibrate is not used\n");
    return;
  }
  const Samples samples = Folder().For(inputs(), preprocessing_);
  const std::vector<std::string> report = model_.Calibrate(samples, ProgressLine("calibrating"));
  for (const std::string& line : report) fmt::print(stderr, "rocket: {}\n", line);
}

std::optional<Shape> Network::ArrayShape(const DeclaredInput& declared, size_t input,
                                         size_t count) {
  std::optional<Shape> shape = files_.ArrayShape(input, count);
  if (!shape && !options_.calibrate.empty()) {
    shape = Folder().ArrayShape(input, count);
    // The input is one image then, whatever batches the samples come in.
    if (shape && shape->size() == 4 && !files_.empty()) shape->front() = 1;
  }
  return shape ? shape : files_.ShapeForImage(declared, input, count);
}

const SampleFolder& Network::Folder() {
  return folder_ ? *folder_ : folder_.emplace(options_.calibrate);
}

const Graph& Network::graph() const {
  model_.RequireNotDeferred();
  Require(model_.graph() != nullptr,
          "{} is compiled already, so its layers cannot be checked; give the model that it was "
          "compiled from",
          options_.model);
  return *model_.graph();
}

}  // namespace rocket::cli
