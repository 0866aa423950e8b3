// SPDX-License-Identifier: MIT
// What a context holds: the shapes and the cores in force, the inputs, and the latest outputs.
#pragma once

#include "userspace/api/rknn/memory.h"
#include "userspace/api/rknn/network.h"
#include "userspace/runtime/model_session.h"

namespace rocket::rknn_api {

// One thread at a time may use it, and takes `mutex` to do so.
class Context {
 public:
  Context(std::shared_ptr<Network> network, Handle handle);

  const std::shared_ptr<Network>& network() const { return network_; }
  const Model& model() const { return runner_->model->Get(); }
  const ModelSession& session() const { return runner_->session.Get(); }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  uint64_t runs() const { return runs_; }
  int64_t run_microseconds() const { return run_microseconds_; }

  // Each is as the shapes in force have it, and fails if there is no such port.
  const Port& input(uint32_t index) const;
  const Port& output(uint32_t index);

  void SetCoreMask(uint32_t mask);
  // It takes a shape for each input, in NCHW order at rank 4.
  void SetShapes(const std::vector<Shape>& shapes);

  void SetInput(uint32_t index, const Encoding& encoding, ByteView bytes);
  void Bind(bool is_input, uint32_t index, std::shared_ptr<Memory> memory,
            const Encoding& encoding);
  void Run();
  // `wanted` has room for the output in that encoding.
  void GetOutput(uint32_t index, const Encoding& encoding, ByteSpan wanted);

  std::mutex mutex;
  std::map<void*, Bytes> lent;  // The caller has yet to release these copies of outputs.

 private:
  struct Runner {
    Runner(std::shared_ptr<const InheritedModel> loaded, std::optional<int> core)
        : model(std::move(loaded)), session(model->NewSession<ModelSession>(core)) {}

    std::shared_ptr<const InheritedModel> model;
    PerProcess<ModelSession> session;
  };

  struct Slot {
    Port port;
    std::shared_ptr<Memory> memory;  // If the port is bound, each run converts from or to this.
    Encoding encoding;
    std::optional<Bytes> value;  // An input is as the Model takes it.
  };

  void Use(size_t graph, const CoreChoice& choice);
  size_t GraphWith(const std::vector<Shape>& shapes) const;
  void DescribeOutputs(const std::vector<Tensor>& tensors);
  void RunOnce();

  std::shared_ptr<Network> network_;
  Handle handle_;
  CoreChoice choice_;
  size_t graph_ = 0;
  std::map<size_t, std::shared_ptr<Runner>>
      runners_;  // It has one for each graph that has been used.
  std::shared_ptr<Runner> runner_;
  std::vector<Slot> inputs_, outputs_;
  bool outputs_described_ = true;
  std::vector<Tensor> own_outputs_;
  const std::vector<ByteView>* results_ =
      nullptr;  // It is null unless the latest run has succeeded.
  uint64_t runs_ = 0;
  int64_t run_microseconds_ = 0;
};

// Holds a context, and its lock, for the length of a call.
class LockedContext {
 public:
  explicit LockedContext(rknn_context handle);
  Context* operator->() const { return context_.get(); }
  Context& operator*() const { return *context_; }

 private:
  std::shared_ptr<Context> context_;
  std::lock_guard<std::mutex> lock_;
};

Table<Handle, Context>& Contexts();

}  // namespace rocket::rknn_api
