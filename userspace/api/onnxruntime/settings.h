// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/onnxruntime/host.h"
#include "userspace/runtime/inherited.h"

namespace rocket::ort {

// What a session's options ask of the provider, and the device that it uses.
struct Settings {
  Settings(const Host& host, const SessionOptions* options);

  InheritedDevice device;
  std::optional<int> core;
  bool fp16 = true;
  bool claims_all = false;
  bool verbose;
  bool writes_contexts = false;
  bool inert = false;
};

}  // namespace rocket::ort
