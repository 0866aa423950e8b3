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

  // Fails for a saved Program.
  const Graph& graph() const;

  // Once only. With `keeps_layers`, every tensor can be read after a run.
  Program Build(const Device* device, bool keeps_layers = false);

 private:
  const Options& options_;
  std::variant<Graph, Program> contents_;
  std::vector<Tensor> inputs_;
};

}  // namespace rocket::cli
