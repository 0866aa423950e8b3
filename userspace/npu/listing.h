// SPDX-License-Identifier: MIT
// Shows a graph as one of the compiler's passes has left it.
#pragma once

#include <string>
#include <vector>

namespace rocket {

// One operator, or one of the nodes and copies that it has become. Tensors are written as "%3", and
// an output has its type and shape after that.
struct ListedStep {
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> notes;  // These say what the passes have decided about it so far.
};

namespace npu {

struct Compilation;
std::vector<ListedStep> List(const Compilation& compilation);

}  // namespace npu
}  // namespace rocket
