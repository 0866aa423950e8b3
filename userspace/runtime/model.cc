// SPDX-License-Identifier: MIT
#include "userspace/runtime/model.h"

#include <algorithm>
#include <utility>

#include "userspace/base/digest.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/segments.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/first_use.h"

namespace rocket {
namespace {

// Copies the constants that are views of a file or of a caller's memory.
void DetachConstants(std::vector<Tensor>& tensors, const SourceFile* file) {
  if (file != nullptr && file->mapped() && EnvironmentFlag("ROCKET_KEEP_MAPPED")) return;
  for (Tensor& tensor : tensors) {
    tensor.data.Detach();
    if (file != nullptr) file->ReleasePages(tensor.data.size());
  }
}

}  // namespace

CompileOptions OptionsFor(const Device& device, CompileOptions options) {
  options.target.chip = device.info().chip;
  options.target.completes_pooling &= device.info().completes_pooling;
  options.target.chains &= device.info().chains;
  return WithEnvironment(options);
}

Model::Model(SourceFile file, const ImportOptions& import, const CompileOptions& options,
             const Choices& asked)
    : options_(options), file_(std::make_shared<SourceFile>(std::move(file))) {
  WithContext(file_->name(), [&] {
    const SharedBytes& contents = file_->contents();
    if (!LooksLikeRknn(contents) && !IsSavedProgram(contents)) {
      importer_ = [source = file_](const ImportOptions& how) { return ImportModel(*source, how); };
      return Adopt(importer_(import));
    }
    program_ = IsSavedProgram(contents) ? DecodeProgram(contents, DecoderFor)
                                        : LoadRknn(contents, import.core);
    inputs_ = Select(program_->tensors, program_->inputs);
    outputs_ = Select(program_->tensors, program_->outputs);
    for (const Tensor& input : inputs_) declared_.push_back(Declare(input));
    import.Resolve(declared_);
    RequireChoices(*program_, asked);
    RequireEnvironment(*program_);
  });
}

Model::Model(Importer importer, const ImportOptions& import, const CompileOptions& options)
    : options_(options), importer_(std::move(importer)) {
  Adopt(importer_(import));
}

Model::Model(Graph graph, const CompileOptions& options) : options_(options) {
  Adopt(std::move(graph));
}

Model::Model(const Model& loaded, Device& device)
    : options_(loaded.options_),
      file_(loaded.file_),
      importer_(loaded.importer_),
      declared_(loaded.declared_),
      inputs_(loaded.inputs_),
      outputs_(loaded.outputs_),
      loaded_(std::make_shared<LoadedProgram>(device, loaded.loaded_->WithConstants())),
      other_sizes_(loaded.other_sizes_) {}

void Model::Adopt(Graph graph) {
  inputs_ = Select(graph.tensors, graph.inputs);
  outputs_ = Select(graph.tensors, graph.outputs);
  declared_ = graph.declared;
  for (size_t i = declared_.size(); i < inputs_.size(); ++i)
    declared_.push_back(Declare(inputs_[i]));
  graph_ = std::move(graph);
}

void Model::RequireUnchanged() const {
  if (file_) file_->RequireUnchanged();
}

std::vector<std::string> Model::Calibrate(const Samples& samples, const Progress& progress) {
  Require(graph_.has_value(), "{}: it is compiled already, so it cannot be calibrated",
          file_ ? file_->name() : "the model");
  // Calibration takes long, and the file may change meanwhile.
  RequireUnchanged();
  DetachConstants(graph_->tensors, file_.get());
  RequireUnchanged();
  importer_ = nullptr;
  file_.reset();
  Calibrated calibrated = rocket::Calibrate(*graph_, samples, options_, progress);
  graph_ = std::move(calibrated.graph);
  return std::move(calibrated.report);
}

Program& Model::Compile(const Device* device) {
  if (program_) return *program_;
  RequireUnchanged();
  CompileOptions options = options_;
  if (device != nullptr) options = OptionsFor(*device, options).Forbid(FailedForms(*device));
  return program_.emplace(rocket::Compile(graph_.value(), options));
}

// Returns a digest of all that decides the Program of `graph`, or nothing if no file does.
std::string Model::SourceOf(const Graph& graph) const {
  if (!file_) return "";
  const Target& target = options_.target;
  Digest digest;
  digest.Add(file_->ContentDigest()).Add(Join(ChoicesOf(options_), " "));
  digest.Add(fmt::format("{} {} {} {} {}", options_.reuse_memory, options_.tuned,
                         target.completes_pooling, target.chains, Join(target.forms.Names(), " ")));
  for (const TensorId id : graph.inputs) digest.Add(Describe(graph.tensors[id].shape));
  return digest.Text();
}

Program Model::CheckedFrom(const Graph& graph, const Device& device) const {
  // A caller that packs the weights itself relies on the NPU's layout, so no CPU operator will do.
  const bool packed = std::ranges::any_of(graph.operators, [](const Operator& op) {
    return op.As<MatMul>() && op.As<MatMul>()->packing;
  });
  const auto make = [&](FormSet dropped) {
    RequireUnchanged();
    Program program =
        rocket::Compile(graph, CompileOptions(options_).Forbid(packed ? FormSet() : dropped));
    RequireUnchanged();
    if (packed) return WithStandIns(std::move(program), dropped);
    return program;
  };
  Program program =
      CheckedProgram(device, make, device.info().identity.empty() ? "" : SourceOf(graph));
  DetachConstants(program.tensors, file_.get());
  return program;
}

void Model::Load(Device& device, size_t other_sizes) {
  RequireUnchanged();
  Program program;
  if (graph_) {
    program_.reset();
    if (!options_.reuse_memory) DetachConstants(graph_->tensors, file_.get());
    options_ = OptionsFor(device, options_);
    program = CheckedFrom(*graph_, device);
    if (options_.reuse_memory) graph_.reset();
  } else {
    device.RequireChip(*program_.value().chip);
    program = CheckedProgram(device, std::bind_front(WithStandIns, *program_));
    program_.reset();
    DetachConstants(program.tensors, file_.get());
  }
  auto loaded = std::make_shared<LoadedProgram>(device, std::move(program));
  RequireUnchanged();
  loaded_ = std::move(loaded);
  other_sizes_ = other_sizes;
  if (other_sizes == 0) importer_ = nullptr;
  if (!importer_) file_.reset();
}

std::shared_ptr<const LoadedProgram> Model::LoadedFor(const Sizes& sizes) {
  const ImportOptions import{.shapes = sizes};
  const std::vector<Shape> shapes = import.Resolve(declared_);
  if (std::ranges::equal(shapes, inputs_, {}, {}, &Tensor::shape)) return loaded_;
  Require(importer_ != nullptr, "the model's input sizes are fixed");
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(others_, shapes, [](const auto& one) { return one.first; });
  if (found != others_.end()) {
    others_.splice(others_.begin(), others_, found);
    return found->second;
  }
  RequireUnchanged();
  Program program = CheckedFrom(importer_(import), loaded_->device());
  RequireUnchanged();
  std::vector<const LoadedProgram*> siblings{loaded_.get()};
  for (const auto& [known, other] : others_) siblings.push_back(other.get());
  others_.emplace_front(shapes,
                        std::make_shared<LoadedProgram>(loaded_->device(), std::move(program),
                                                        LoadedProgram::HostCopy::kDrop, siblings));
  if (others_.size() > other_sizes_) others_.pop_back();
  return others_.front().second;
}

}  // namespace rocket
