// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/litert/host_graph.h"
#include "userspace/runtime/inherited.h"
#include "userspace/runtime/model_session.h"

namespace rocket::litert {

// Runs one partition of an interpreter's nodes, at whatever sizes the interpreter comes to need.
class Kernel {
 public:
  // Compiles for the sizes that the tensors have now. The Error says why if the NPU gains nothing.
  Kernel(const std::shared_ptr<const HostGraph>& host, const Partition& partition,
         const InheritedDevice& device, const CompileOptions& options, std::optional<int> core);

  // Compiles for the sizes that the inputs have by now, and gives the outputs theirs.
  void Prepare(Context& context);
  void Invoke(const Context& context);

 private:
  std::vector<int> inputs_, outputs_;  // These are the interpreter's tensors.
  std::vector<Shape> shapes_;
  // It keeps the device, as the interpreter may outlive the delegate.
  InheritedModel model_;
  PerProcess<ModelSession> session_;
};

}  // namespace rocket::litert
