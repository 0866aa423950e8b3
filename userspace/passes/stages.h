// SPDX-License-Identifier: MIT
// Where the data decides a size, a network is cut into stages. Each must run before the sizes of
// the next are known.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "userspace/ir/graph.h"

namespace rocket {

// Cuts the stages from a graph while an importer builds it. Values pass between them in numbered
// slots: the network's inputs come first, and then the outputs of each stage in turn.
class StageCutter {
 public:
  struct Cut {
    Graph graph;                  // It has no outputs if there is nothing to compute.
    std::vector<size_t> sources;  // The slot of each of its inputs.
    size_t answer = 0;            // The slot of the value that was asked for.
  };

  // Takes only the operators that `asked` depends on, back to the tensors that have slots. Of what
  // those compute, the `live` tensors get slots too, and so does what other operators read.
  Cut Next(const Graph& so_far, TensorId asked, std::span<const TensorId> live);
  // Takes all that the outputs still need. If it is the only stage, it is the graph itself.
  Cut Last(Graph whole);

 private:
  void Start(const Graph& graph);
  std::vector<bool> OperatorsFor(const Graph& graph, std::span<const TensorId> wanted) const;
  Cut Extract(const Graph& graph, const std::vector<bool>& chosen,
              std::span<const TensorId> outputs) const;

  bool started_ = false;
  std::map<TensorId, size_t> slots_;
};

}  // namespace rocket
