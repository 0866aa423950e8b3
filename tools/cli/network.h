// SPDX-License-Identifier: MIT
// The model that the command line names, made ready to run.
#pragma once

#include <optional>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/samples.h"
#include "userspace/runtime/model.h"

namespace rocket::cli {

class Network {
 public:
  // Opens the model, and calibrates it if there are samples. With `keeps_layers`, every tensor can
  // be read after a run.
  explicit Network(const Options& options, bool keeps_layers = false);

  Model& model() { return model_; }
  const std::vector<Tensor>& inputs() const { return model_.inputs(); }
  Preprocessing preprocessing() const { return preprocessing_; }

  // Decodes what --input names, or else makes seeded noise. It can be called only once.
  Inputs ReadInputs();

  // Fails for a file that is compiled already, and for a deferred Model.
  const Graph& graph() const;

 private:
  ImportOptions ImportOptionsOf();
  void Calibrate();
  std::optional<Shape> ArrayShape(const DeclaredInput& declared, size_t input, size_t count);
  const SampleFolder& Folder();

  const Options& options_;
  InputFiles files_;
  std::optional<SampleFolder> folder_;
  Model model_;
  Preprocessing preprocessing_;
};

}  // namespace rocket::cli
