// SPDX-License-Identifier: MIT
// What lies behind the C API's models and sessions.
#pragma once

#include <mutex>

#include "userspace/api/c/c_api.h"
#include "userspace/runtime/bound_tensor.h"
#include "userspace/runtime/fenced_worker.h"
#include "userspace/runtime/model_session.h"

struct rocket_model {
  rocket_device on;
  rocket::InheritedModel loaded;
  std::vector<rocket_tensor> inputs;  // They point into `loaded`.
  std::vector<rocket_tensor> outputs;
  std::string calibration;
};

struct rocket_buffer {
  rocket_buffer(const rocket::Tensor& of, int fd, const rocket::Placing& placing,
                rocket::BoundTensor*& bound)
      : tensor(of, fd, placing), port(bound) {}

  rocket::BoundTensor tensor;
  rocket::BoundTensor*& port;  // It is the session's entry for this input or output.
};

struct rocket_session {
  // What each process has for itself.
  struct State {
    State(const rocket::Model& model, std::optional<int> core_to_use)
        : core(core_to_use),
          session(model, core),
          bound_inputs(model.inputs().size()),
          bound_outputs(model.outputs().size()) {}

    std::optional<int> core;
    std::mutex mutex;
    rocket::ModelSession session;
    std::vector<rocket::Bytes> outputs;
    std::vector<rocket::BoundTensor*> bound_inputs, bound_outputs;
    std::vector<std::unique_ptr<rocket_buffer>> buffers;
    rocket::FencedWorker worker;  // It comes last, since its work uses the others.
  };

  rocket_session(rocket_model of, std::optional<int> core)
      : model(std::move(of)),
        inputs(model.inputs.size()),
        state(model.loaded.NewSession<State>(core)) {}

  // Returns this process's State, and fails while a run that was started has not been waited for.
  State& Idle() const {
    State& own = state.Get();
    rocket::Require(!own.worker.started(), "a run has been started; call rocket_session_wait()");
    return own;
  }

  rocket_model model;
  std::vector<rocket::Bytes> inputs;
  rocket::PerProcess<State> state;
};

namespace rocket::c_api {

inline void RequireKnownSizes(const rocket_model& model) {
  Require(!model.loaded.original().deferred(),
          "some of the model's sizes are known only when it runs, so it needs "
          "rocket_session_infer_arrays(), or in C++ Session::RunArrays()");
}

inline void RequireTensor(const char* role, size_t index, const rocket_tensor* tensor,
                          const void* data, size_t size) {
  Require(tensor != nullptr, "there is no {} {}", role, index);
  Require(data != nullptr || tensor->bytes == 0, "the data of {} {} is NULL", role, index);
  Require(size == tensor->bytes, "{} {} has {} bytes, not {}", role, index, tensor->bytes, size);
}

}  // namespace rocket::c_api
