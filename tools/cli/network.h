// SPDX-License-Identifier: MIT
// The model that the command line names, made ready to run.
#pragma once

#include <variant>

#include "tools/cli/commands.h"

namespace rocket::cli {

class Network {
 public:
  // Quantises it too, if there are samples.
  explicit Network(const Options& options);

  const std::vector<Tensor>& inputs() const { return inputs_; }

  // As the command line says, else as a saved Program does.
  Normalization normalization() const { return normalization_; }

  // Whether the file is a saved Program or a .rknn file.
  bool compiled() const { return std::holds_alternative<Program>(contents_); }

  // Fails for a saved Program.
  const Graph& graph() const;

  // Once only. With `keeps_layers`, every tensor can be read after a run.
  Program Build(const Device* device, bool keeps_layers = false);

 private:
  const Options& options_;
  std::variant<Graph, Program> contents_;
  std::vector<Tensor> inputs_;
  Normalization normalization_;
};

}  // namespace rocket::cli
