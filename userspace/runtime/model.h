// SPDX-License-Identifier: MIT
// A network on its way from a file to a device. Every front door opens, calibrates, compiles and
// loads through this type.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/progress.h"
#include "userspace/base/source_file.h"
#include "userspace/frontends/options.h"
#include "userspace/npu/choices.h"
#include "userspace/passes/calibration/samples.h"
#include "userspace/runtime/loaded_program.h"

namespace rocket {

// Returns `options`, less what the device cannot run and what the environment turns off.
CompileOptions OptionsFor(const Device& device, CompileOptions options = {});

// One thread takes a Model through Calibrate(), Compile() and Load(), of which the first two are
// optional. After that, any number of threads may ask it for Programs.
class Model {
 public:
  // The shapes of the inputs, by name.
  using Sizes = decltype(ImportOptions::shapes);
  // Makes the Graph for the sizes that it is given.
  using Importer = std::function<Graph(const ImportOptions&)>;

  // Opens a .tflite, .onnx or .rknn file, or a saved Program. The contents decide the format. A
  // file that is compiled already must have been compiled with the choices in `asked`.
  Model(SourceFile file, const ImportOptions& import, const CompileOptions& options,
        const Choices& asked = {});
  Model(Importer importer, const ImportOptions& import, const CompileOptions& options);
  Model(Graph graph, const CompileOptions& options);
  // Loads the first Program of a loaded Model onto another device, as a forked child must.
  Model(const Model& loaded, Device& device);

  // These describe the tensors at the sizes that the Model was opened with, and hold no data.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

  // It is null for a file that is compiled already. Loading frees the Graph, unless the options
  // keep every tensor readable, which is done to compare them with the Graph's.
  const Graph* graph() const { return graph_ ? &*graph_ : nullptr; }

  // Quantises a float network, which fixes its input sizes. Returns the lines of a report.
  std::vector<std::string> Calibrate(const Samples& samples, const Progress& progress = {});

  // Compiles for `device`, less the Forms that have failed on it, or without one for a driver that
  // can do everything. Later calls return the same Program, which has not been checked on a board.
  // It lasts until Load(), and its constants may be views of the file.
  Program& Compile(const Device* device);

  // Fails if the file has been written to since it was opened.
  void RequireUnchanged() const;

  // Has the Program checked on `device`, and puts its weights there. The device must outlive the
  // Model. The weights that the CPU
  // reads are copied out of the file, unless $ROCKET_KEEP_MAPPED is set, so that the file may then
  // change. The Model keeps up to `other_sizes` more Programs. With none, it lets the file go.
  void Load(Device& device, size_t other_sizes = 0);

  // Returns the Program for the sizes that the Model was opened with.
  const std::shared_ptr<const LoadedProgram>& loaded() const { return loaded_; }

  // Returns the Program for `sizes`, and compiles it if it is not among the most recently used. It
  // shares the constants that are the same as another Program's. The sizes must be ones that the
  // Graph declares as open.
  std::shared_ptr<const LoadedProgram> LoadedFor(const Sizes& sizes);

 private:
  void Adopt(Graph graph);
  Program CheckedFrom(const Graph& graph, const Device& device) const;
  std::string SourceOf(const Graph& graph) const;

  CompileOptions options_;
  std::shared_ptr<SourceFile> file_;
  Importer importer_;  // It is empty if the sizes are fixed.
  std::vector<DeclaredInput> declared_;
  std::vector<Tensor> inputs_, outputs_;
  std::optional<Graph> graph_;
  std::optional<Program> program_;
  std::shared_ptr<const LoadedProgram> loaded_;

  size_t other_sizes_ = 0;
  std::mutex mutex_;  // It guards `others_`, and is held while one of them is compiled.
  // These are known by the shapes of their inputs. The latest comes first.
  std::list<std::pair<std::vector<Shape>, std::shared_ptr<const LoadedProgram>>> others_;
};

}  // namespace rocket
