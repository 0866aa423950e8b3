// SPDX-License-Identifier: MIT
// The model that the command line names, made ready to run.
#pragma once

#include <variant>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/samples.h"

namespace rocket::cli {

class Network {
 public:
  // Quantises it too, if there are samples.
  explicit Network(const Options& options);

  const std::vector<Tensor>& inputs() const { return inputs_; }

  // Once only. What --input names, else seeded noise.
  Inputs ReadInputs() { return files_.Decode(inputs_, preprocessing_); }

  Preprocessing preprocessing() const { return preprocessing_; }

  // Whether the file is a saved Program or a .rknn file.
  bool compiled() const { return std::holds_alternative<Program>(contents_); }

  // Fails for a saved Program.
  const Graph& graph() const;

  // Once only. With `keeps_layers`, every tensor can be read after a run.
  Program Build(const Device* device, bool keeps_layers = false);

 private:
  std::optional<Shape> ArrayShape(size_t input, size_t count);
  const SampleFolder& Folder();

  const Options& options_;
  InputFiles files_;
  std::optional<SampleFolder> folder_;
  std::variant<Graph, Program> contents_;
  std::vector<Tensor> inputs_;
  Preprocessing preprocessing_;
};

}  // namespace rocket::cli
