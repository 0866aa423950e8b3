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

// It ends an import at the first value that is asked for. No handler catches it, as it is no Error.
struct ValueWanted : std::exception {
  ValueWanted(std::string tensor_name, std::vector<Tensor> input_tensors)
      : name(std::move(tensor_name)), inputs(std::move(input_tensors)) {}

  std::string name;
  std::vector<Tensor> inputs;
};

SharedBytes WantValue(const Graph& so_far, TensorId id, std::span<const TensorId> /*live*/) {
  throw ValueWanted(so_far.tensors[id].name, Select(so_far.tensors, so_far.inputs));
}

bool StaysMapped(const SourceFile* file) {
  return file != nullptr && file->mapped() && EnvironmentFlag("ROCKET_KEEP_MAPPED");
}

// It is false for a file that cannot be read.
bool LeavesSizesOpen(SourceFile& file, const ImportOptions& import) {
  try {
    return std::ranges::any_of(ReadPorts(file, import).inputs, [](const Tensor& input) {
      return std::ranges::count(input.shape, kOpenSize) > 0;
    });
  } catch (const Error&) {
    return false;
  }
}

ImportOptions WithoutSizes(ImportOptions import) {
  import.shapes.clear();
  import.input_shapes.clear();
  import.array_shape = nullptr;
  return import;
}

}  // namespace

CompileOptions OptionsFor(const Device& device, CompileOptions options) {
  options.target.chip = device.info().chip;
  options.target.completes_pooling &= device.info().completes_pooling;
  options.target.chains &= device.info().chains;
  options.target.has_npu &= device.info().has_npu();
  options.half_products &= options.target.has_npu;
  return WithEnvironment(options);
}

Model::Model(SourceFile file, const ImportOptions& import, const CompileOptions& options,
             const Choices& asked, const Device* destination)
    : options_(options), import_(WithoutSizes(import)) {
  UseFile(std::move(file));
  WithContext(file_->name(), [&] {
    const SharedBytes& contents = file_->contents();
    if (!LooksLikeRknn(contents) && !IsSavedProgram(contents)) {
      if (destination == nullptr || !FindKept(import, *destination)) ImportFile(import);
      return;
    }
    importer_ = nullptr;
    Require(import.signature.empty(), "only a TFLite model has signatures");
    Require(!import.float16_ports && !import.pixels,
            "the types of a compiled model's ports cannot change");
    program_ = IsSavedProgram(contents) ? DecodeProgram(contents, DecoderFor)
                                        : LoadRknn(contents, import, options.cores);
    inputs_ = Select(program_->tensors, program_->inputs);
    outputs_ = Select(program_->tensors, program_->outputs);
    for (const Tensor& input : inputs_) declared_.push_back(Declare(input));
    import.Resolve(declared_);
    RequireChoices(*program_, asked);
    RequireEnvironment(*program_);
    // If it has to be compiled again, it keeps its own choices.
    if (!program_->source.empty()) options_ = WithChoices(options_, program_->choices);
  });
}

Model::Model(Importer importer, const ImportOptions& import, const CompileOptions& options)
    : options_(options), importer_(std::move(importer)), import_(WithoutSizes(import)) {
  Adopt(importer_(import));
}

Model::Model(Graph graph, const CompileOptions& options) : options_(options) {
  Adopt(std::move(graph));
}

Model::Model(const Model& loaded, Device& device, Cores cores)
    : options_(loaded.options_),
      file_(loaded.file_),
      file_is_copy_(loaded.file_is_copy_),
      importer_(loaded.importer_),
      import_(loaded.import_),
      declared_(loaded.declared_),
      inputs_(loaded.inputs_),
      outputs_(loaded.outputs_),
      why_deferred_(loaded.why_deferred_),
      has_sizes_(loaded.has_sizes_),
      device_(&device) {
  if (deferred()) return;
  precision_.Widen({loaded.loaded_->program().wide.begin(), loaded.loaded_->program().wide.end()});
  if (cores == Cores::kFrames) {
    options_.cores = cores;
    Program program = loaded.loaded_->WithConstants();
    program.cores = cores;
    program = CheckedProgram(device, std::bind_front(WithStandIns, std::move(program)));
    loaded_ = std::make_shared<LoadedProgram>(*loaded.loaded_, std::move(program));
    return;
  }
  loaded_ = std::make_shared<LoadedProgram>(device, loaded.loaded_->WithConstants(),
                                            LoadedProgram::HostCopy::kDrop,
                                            importer_ ? &constants_ : nullptr);
}

bool Model::CanSpreadFrames() const {
  if (deferred()) return false;
  const Program& program = loaded()->program();
  const auto emulated = [](const Step& step) {
    return std::holds_alternative<NpuStep>(step) && std::get<NpuStep>(step).emulated;
  };
  return device_->info().cores.size() > 1 && program.cores == Cores::kOne && !program.foreign &&
         std::ranges::count(program.choices, "--plain") == 0 &&
         std::ranges::none_of(program.steps, emulated);
}

void Model::UseFile(SourceFile file) {
  file_ = std::make_shared<SourceFile>(std::move(file));
  importer_ = [source = file_](const ImportOptions& how) { return ImportModel(*source, how); };
}

bool Model::FindKept(const ImportOptions& import, const Device& device) {
  if (device.info().identity.empty() || import.pixels) return false;
  Ports ports;
  std::vector<Shape> shapes;
  try {
    ports = ReadPorts(*file_, import_);
    shapes = import.Resolve(ports.declared);
  } catch (const Error&) {
    // The import will say what is wrong, or defer the Model.
    return false;
  }
  const std::string source = SourceOf(OptionsFor(device, options_), shapes);
  file_->ReleasePages(file_->contents().size());
  program_ = KeptProgram(device, source);
  if (!program_) return false;
  declared_ = std::move(ports.declared);
  inputs_ = Select(program_->tensors, program_->inputs);
  outputs_ = Select(program_->tensors, program_->outputs);
  return program_is_checked_ = true;
}

void Model::ImportFile(ImportOptions import) {
  import.find_value = WantValue;
  try {
    return Adopt(importer_(import));
  } catch (const OpenSizeError& error) {
    why_deferred_ = error.what();
    has_sizes_ = false;
  } catch (const ValueWanted& wanted) {
    why_deferred_ = fmt::format(
        "it needs the value of '{}' to go on, which depends on the data. So it is compiled in "
        "stages as it runs, and has no single Program to save, time, calibrate or compare",
        wanted.name);
    inputs_ = wanted.inputs;
  } catch (const Error& error) {
    // An open first size is taken as a batch of 1, but it may be a length for which 1 is too few.
    const bool guessed = error.kind() == ErrorKind::kInput && import.shapes.empty() &&
                         !import.array_shape && LeavesSizesOpen(*file_, import_);
    if (!guessed) throw;
    why_deferred_ = error.what();
    has_sizes_ = false;
  }
  Require(!import.pixels, "to take pixels, it needs fixed sizes: {}", why_deferred_);
  Ports ports = ReadPorts(*file_, import_);
  declared_ = std::move(ports.declared);
  if (!has_sizes_) inputs_ = std::move(ports.inputs);
  outputs_ = std::move(ports.outputs);
}

void Model::Adopt(Graph graph) {
  inputs_ = Select(graph.tensors, graph.inputs);
  outputs_ = Select(graph.tensors, graph.outputs);
  declared_ = graph.declared;
  for (size_t i = declared_.size(); i < inputs_.size(); ++i)
    declared_.push_back(Declare(inputs_[i]));
  graph_ = std::move(graph);
}

void Model::RequireNotDeferred() const {
  if (!deferred()) return;
  Fail(has_sizes_ ? ErrorKind::kUnsupported : ErrorKind::kInput, "{}: {}", file_->name(),
       why_deferred_);
}

void Model::RequireSizes() const {
  if (!has_sizes_) RequireNotDeferred();
}

bool Model::HasOpenSize() const {
  return std::ranges::any_of(declared_, [](const DeclaredInput& input) {
    return !input.shape || std::ranges::any_of(*input.shape, &Dimension::open);
  });
}

void Model::CopyFile() {
  if (!file_ || StaysMapped(file_.get()) || !resizable()) return;
  const std::shared_ptr<SourceFile> original = file_;
  original->RequireUnchanged();
  UseFile(original->Copy());
  original->RequireUnchanged();
  file_is_copy_ = true;
  if (!graph_) return;
  for (Tensor& tensor : graph_->tensors)
    tensor.data = file_->PartLike(*original, tensor.data).value_or(tensor.data);
}

// Copies the constants that are views of a file or of a caller's memory.
void Model::DetachConstants(std::vector<Tensor>& tensors) const {
  if (StaysMapped(file_.get())) return;
  for (Tensor& tensor : tensors) {
    if (file_is_copy_ && file_->Holds(tensor.data)) continue;
    tensor.data.Detach();
    if (file_) file_->ReleasePages(tensor.data.size());
  }
}

void Model::RequireUnchanged() const {
  if (file_) file_->RequireUnchanged();
}

std::vector<std::string> Model::Calibrate(const Samples& samples, const Progress& progress) {
  RequireNotDeferred();
  Require(graph_.has_value(), "{}: it is compiled already, so it cannot be calibrated",
          file_ ? file_->name() : "the model");
  // Calibration takes long, and the file may change meanwhile.
  RequireUnchanged();
  DetachConstants(graph_->tensors);
  RequireUnchanged();
  importer_ = nullptr;
  file_.reset();
  Calibrated calibrated = rocket::Calibrate(*graph_, samples, options_, progress);
  graph_ = std::move(calibrated.graph);
  return std::move(calibrated.report);
}

Program& Model::Compile(const Device* device) {
  if (program_ && !graph_ && device != nullptr && !device->info().completes_pooling)
    program_ = WithEmulatedPooling(std::move(*program_));
  if (program_) return *program_;
  RequireNotDeferred();
  RequireUnchanged();
  CompileOptions options = options_;
  if (device != nullptr) options = OptionsFor(*device, options).Forbid(FailedForms(*device));
  return program_.emplace(rocket::Compile(graph_.value(), options));
}

// Returns a digest of all that decides the Program for these inputs, or nothing if no file does.
std::string Model::SourceOf(const CompileOptions& options, std::span<const Shape> shapes) const {
  if (!file_) return "";
  const Target& target = options.target;
  Digest digest;
  digest.Add(file_->ContentDigest()).Add(Join(ChoicesOf(options), " "));
  digest.Add(fmt::format("{} {} {} {} {}", options.reuse_memory, options.tuned,
                         target.completes_pooling, target.chains, target.chip->name));
  for (const FormDef& def : AllForms()) digest.Add(target.Allows(def.form) ? def.name : "");
  digest.Add(import_.signature)
      .Add(fmt::format("{} {} {}", import_.float16_ports, options.least_float_work,
                       import_.pixels ? static_cast<int>(*import_.pixels) : -1));
  for (const Shape& shape : shapes) digest.Add(Describe(shape));
  return digest.Text();
}

// The `first` Program is the one for the sizes that the Model was opened with.
Program Model::CheckedFrom(const Graph& graph, bool first) const {
  // A caller that packs the weights itself relies on the NPU's layout, so no CPU operator will do.
  const bool packed = std::ranges::any_of(graph.operators, [](const Operator& op) {
    return op.As<MatMul>() && op.As<MatMul>()->packing;
  });
  CompileOptions options = options_;
  options.wide = precision_.wide();
  const auto make = [&](FormSet dropped) {
    RequireUnchanged();
    Program program =
        rocket::Compile(graph, CompileOptions(options).Forbid(packed ? FormSet() : dropped));
    RequireUnchanged();
    if (packed) return WithStandIns(std::move(program), dropped);
    return program;
  };
  const bool is_board = !device_->info().identity.empty();
  const auto shapes = Transformed(Select(graph.tensors, graph.inputs), &Tensor::shape);
  // Stand-ins for packed weights hold only for the Program that was checked.
  Program program = first || packed
                        ? CheckedProgram(*device_, make, is_board ? SourceOf(options_, shapes) : "")
                        : CheckedLikeOthers(*device_, make, checked_);
  if (first && is_board && importer_) checked_.AddNew(program);
  DetachConstants(program.tensors);
  return program;
}

void Model::Load(Device& device) {
  RequireUnchanged();
  device_ = &device;
  options_ = OptionsFor(device, options_);
  options_.separate_weights = resizable();
  if (deferred()) return;
  if (!resizable()) importer_ = nullptr;
  Program program;
  if (graph_) {
    program_.reset();
    if (!options_.reuse_memory) DetachConstants(graph_->tensors);
    program = CheckedFrom(*graph_, true);
    if (options_.reuse_memory) graph_.reset();
  } else if (program_is_checked_) {
    program = std::exchange(program_, std::nullopt).value();
    if (importer_) checked_.AddNew(program);
    DetachConstants(program.tensors);
  } else {
    device.RequireChip(*program_.value().chip);
    program = CheckedProgram(device, std::bind_front(WithStandIns, Compile(&device)));
    program_.reset();
    DetachConstants(program.tensors);
  }
  auto loaded =
      std::make_shared<LoadedProgram>(device, std::move(program), LoadedProgram::HostCopy::kDrop,
                                      importer_ ? &constants_ : nullptr);
  RequireUnchanged();
  loaded_ = std::move(loaded);
  precision_.Widen({loaded_->program().wide.begin(), loaded_->program().wide.end()});
  if (!importer_) file_.reset();
}

const std::shared_ptr<const LoadedProgram>& Model::loaded() const {
  RequireNotDeferred();
  return loaded_;
}

double Model::NpuShare() const {
  if (!loaded_) return latest_npu_share_;
  const std::shared_ptr<const LoadedProgram> current = precision_.Current(loaded_);
  return (current ? current : loaded_)->program().NpuShare();
}

}  // namespace rocket
