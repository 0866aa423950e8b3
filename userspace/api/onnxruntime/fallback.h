// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/host.h"

namespace rocket::ort {

// A session of ONNX Runtime's own for one partition. A partition whose sizes are open cannot be
// checked for all of them before it is claimed, so this answers for those that the importer
// refuses.
class Fallback {
 public:
  using Owned = std::unique_ptr<Value, void (*)(Value*)>;

  Fallback(const Host& host, ByteView model);

  // Any number of threads may call it.
  std::vector<Owned> Run(const std::vector<std::string>& input_names,
                         const std::vector<const Value*>& inputs,
                         const std::vector<std::string>& output_names) const;

 private:
  Host host_;
  std::unique_ptr<Env, void (*)(Env*)> env_{nullptr, nullptr};
  std::unique_ptr<HostSession, void (*)(HostSession*)> session_{nullptr, nullptr};
};

}  // namespace rocket::ort
