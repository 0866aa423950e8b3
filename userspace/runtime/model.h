// SPDX-License-Identifier: MIT
// A network on its way from a file to a device. Every front door opens, calibrates, compiles and
// loads through this type.
#pragma once

#include <atomic>
#include <cmath>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/derived.h"
#include "userspace/base/progress.h"
#include "userspace/base/source_file.h"
#include "userspace/frontends/options.h"
#include "userspace/npu/choices.h"
#include "userspace/passes/calibration/samples.h"
#include "userspace/passes/stages.h"
#include "userspace/runtime/checked_tasks.h"
#include "userspace/runtime/precision.h"
#include "userspace/runtime/stage_cache.h"

namespace rocket {

// Returns `options`, less what the device cannot run and what the environment turns off.
CompileOptions OptionsFor(const Device& device, CompileOptions options = {});

// One thread takes a Model through Calibrate(), Compile() and Load(), of which the first two are
// optional. After that, any number of threads may ask it for Programs.
class Model {
 public:
  // Runs a Stage, and returns the value of its answer, if it has one.
  using StageRunner = std::function<ByteView(const Stage&)>;
  // Makes the Graph for the sizes that it is given.
  using Importer = std::function<Graph(const ImportOptions&)>;

  // Opens a .tflite, .onnx or .rknn file, or a saved Program. The contents decide the format. A
  // file that is compiled already must have been compiled with the choices in `asked`.
  //
  // If the Model is only to be loaded, on `destination`, a Program in the cache saves importing the
  // file. The Model then has no Graph.
  Model(SourceFile file, const ImportOptions& import, const CompileOptions& options,
        const Choices& asked = {}, const Device* destination = nullptr);
  Model(Importer importer, const ImportOptions& import, const CompileOptions& options);
  Model(Graph graph, const CompileOptions& options);
  // Loads the first Program of a loaded Model onto another device, as a forked child must. With
  // Cores::kFrames the device is the Model's own, the weights are shared, and the Sessions of the
  // new Model take turns between the cores.
  Model(const Model& loaded, Device& device, Cores cores = Cores::kOne);
  bool CanSpreadFrames() const;

  // Whether nothing can be compiled before a run, because an input's size was not given or the data
  // decides a size. Whatever needs a Graph or a Program then fails, and says which it is.
  bool deferred() const { return !why_deferred_.empty(); }
  void RequireNotDeferred() const;
  // Whether each size of each input is known.
  bool has_sizes() const { return has_sizes_; }
  void RequireSizes() const;
  // Whether a run may have other sizes than inputs() and outputs() give. Call it after Load().
  bool resizable() const { return importer_ && (deferred() || HasOpenSize()); }

  // These describe the tensors at the sizes that the Model was opened with, and hold no data. Those
  // that are not known are as the file declares them, as in Ports.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

  const std::vector<DeclaredInput>& declared() const { return declared_; }

  // It is null if the Model is deferred, or its file is compiled already. Loading frees the Graph,
  // unless the options keep every tensor readable, which is done to compare them with the Graph's.
  const Graph* graph() const { return graph_ ? &*graph_ : nullptr; }

  // Quantises a float network, which fixes its input sizes. Returns the lines of a report.
  std::vector<std::string> Calibrate(const Samples& samples, const Progress& progress = {});

  // Compiles for `device`, less the Forms that have failed on it, or without one for a driver that
  // can do everything. Later calls return the same Program, which has not been checked on a board.
  // It lasts until Load(), and its constants may be views of the file.
  Program& Compile(const Device* device);

  // Returns the file of a resizable Model that was opened from one.
  ByteView contents() const { return file_->contents(); }

  // Fails if the file has been written to since it was opened.
  void RequireUnchanged() const;

  // If the Model will import its file again, this has it work from a copy in memory, unless
  // $ROCKET_KEEP_MAPPED is set. Call it before Load(), if the file may change or go afterwards.
  void CopyFile();

  // Has the Program checked on `device`, and puts its weights there. The device must outlive the
  // Model. The weights that the CPU reads are copied out of the file, unless $ROCKET_KEEP_MAPPED is
  // set. It lets the file go, unless sizes may change.
  void Load(Device& device);
  Device& device() const { return *device_; }

  // Returns the Program for the sizes that the Model was opened with.
  const std::shared_ptr<const LoadedProgram>& loaded() const;

  // Has `run` run each Stage for inputs of these shapes in turn, and compiles those that are not
  // among the most recently used. The shapes must be ones that the file allows.
  void RunStages(std::span<const Shape> shapes, const StageRunner& run) const;
  // Returns the Program for a network that has a single Stage.
  std::shared_ptr<const LoadedProgram> LoadedFor(std::span<const Shape> shapes) const;

  // Returns what is to run in the place of `loaded`, which is one of the Programs above. It is
  // another if layers have been found to need more than fp16.
  std::shared_ptr<const LoadedProgram> Current(
      const std::shared_ptr<const LoadedProgram>& loaded) const;
  const PrecisionRecord& precision() const { return precision_; }
  // Compares the latest run of `session` with float32, and tells whether it is close enough. If
  // not, it widens some layers: the more, the more `failures` there have been on these inputs.
  bool ConfirmPrecision(Session& session, std::span<const ByteView> inputs, int failures) const;
  // Does the same for the Stages of one run, of which none may use fp16 before one that rounds.
  bool ConfirmRoundings(std::span<Session* const> stages) const;

  // Returns the share of the multiply-accumulates that run on the NPU. For a deferred Model it is
  // that of the latest run, and NaN before the first.
  double NpuShare() const;
  // These count the Programs that RunStages() has compiled, and the bytes of weights that it has
  // had to work on for them.
  size_t compiles() const { return compiles_; }
  size_t worked_bytes() const { return derived_.worked_bytes(); }

 private:
  void UseFile(SourceFile file);
  bool FindKept(const ImportOptions& import, const Device& device);
  void ImportFile(ImportOptions import);
  void Adopt(Graph graph);
  bool HasOpenSize() const;
  void DetachConstants(std::vector<Tensor>& tensors) const;
  Program CheckedFrom(const Graph& graph, bool first = false) const;
  std::string SourceOf(const CompileOptions& options, std::span<const Shape> shapes) const;
  std::shared_ptr<const Stage> StageFor(const std::string& key, StageCutter::Cut cut,
                                        bool last) const;
  size_t OwnBytes(const Program& program) const;

  CompileOptions options_;
  std::shared_ptr<SourceFile> file_;
  bool file_is_copy_ = false;
  Importer importer_;     // It is empty if the Model cannot import again.
  ImportOptions import_;  // It has all that was asked for, but the sizes.
  std::vector<DeclaredInput> declared_;
  std::vector<Tensor> inputs_, outputs_;
  std::string why_deferred_;
  bool has_sizes_ = true;
  std::optional<Graph> graph_;
  std::optional<Program> program_;
  bool program_is_checked_ = false;
  Device* device_ = nullptr;
  std::shared_ptr<const LoadedProgram> loaded_;

  // Only these change once it is loaded.
  mutable StageCache stages_;
  mutable DerivedCache derived_;
  mutable std::atomic<double> latest_npu_share_ = NAN;
  mutable std::atomic<size_t> compiles_ = 0;
  mutable PrecisionRecord precision_;
  // It is held during an import, in the course of which Stages run. It guards the next two.
  mutable std::recursive_mutex compiling_;
  mutable ConstantBuffers constants_;
  mutable CheckedTasks checked_;
};

}  // namespace rocket
