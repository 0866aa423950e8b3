// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>

#include "userspace/api/onnxruntime/fallback.h"
#include "userspace/api/onnxruntime/graph_view.h"
#include "userspace/api/onnxruntime/settings.h"
#include "userspace/runtime/model_session.h"

namespace rocket::ort {

// Whether the node is an EPContext node that this provider has written.
bool IsOurContext(const Host& host, const ViewedNode& node);

// Nodes that we have claimed, as a Model on the device. Any number of threads may run it.
class Partition : public ComputeInfo {
 public:
  // Compiles the nodes as far as their sizes are known. The Error says why if they should stay with
  // ONNX Runtime. One of our EPContext nodes is a partition by itself.
  Partition(const GraphView& graph, const NodeSet& set, const Settings& settings);

  // Takes the order of its inputs and outputs from the node that stands for it.
  void Bind(const Node* fused);
  // Returns a new EPContext node from which the partition can be opened again.
  Node* WriteContext(const Node* fused);

 private:
  // The Sessions of one process. Runs beyond so many wait for their turn.
  class Pool {
   public:
    Pool(const Model& model, std::optional<int> core) : model_(model), core_(core) {}

    void With(FunctionRef<ModelSession&> run);

   private:
    static constexpr size_t kMostSessions = 4;

    const Model& model_;
    std::optional<int> core_;
    std::mutex mutex_;
    std::condition_variable returned_;
    std::list<ModelSession> idle_;
    size_t count_ = 0;
  };

  std::unique_ptr<Model> Open(const GraphView& graph, const NodeSet& set, const Settings& settings);
  std::unique_ptr<Model> OpenContext(const ViewedNode& node, const Settings& settings);
  void Run(KernelContext* context) const;
  void RunOurs(KernelContext* context, const std::vector<const Value*>& tensors) const;
  void Deliver(KernelContext* context, size_t output, const std::vector<int64_t>& sizes,
               ByteView data) const;

  Host host_;
  // These name the Model's ports, in its order.
  std::vector<std::string> inputs_, outputs_;
  // These give the fused node's index for each of those.
  std::vector<size_t> input_places_, output_places_;
  // Its results lead to a length or a position, which the least error could change altogether.
  bool exact_ = false;
  Bytes context_;  // It is kept only until WriteContext().
  InheritedModel model_;
  PerProcess<Pool> pool_;
  mutable std::mutex making_fallback_;
  mutable std::optional<Fallback> fallback_;
};

}  // namespace rocket::ort
