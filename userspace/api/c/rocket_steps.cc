// SPDX-License-Identifier: MIT
// The calls that run a session in steps: set or bind its tensors, run or start it, and get results.
#include <unistd.h>

#include <algorithm>

#include "userspace/api/c/handles.h"

namespace rocket::c_api {
namespace {

using State = rocket_session::State;

State& IdleState(const rocket_session* session) {
  Require(session != nullptr, "the session is NULL");
  RequireKnownSizes(session->model);
  return session->Idle();
}

auto FindBuffer(State& state, const rocket_buffer* buffer) {
  const auto found = std::ranges::find(state.buffers, buffer, &std::unique_ptr<rocket_buffer>::get);
  Require(found != state.buffers.end(), "the buffer is not one of this session's, in this process");
  return found;
}

rocket_status Import(rocket_session* session, bool is_output, size_t index,
                     const rocket_dmabuf* given, rocket_buffer** buffer) {
  return Create("buffer", buffer, [&] {
    State& state = IdleState(session);
    Require(given != nullptr, "the dma-buf is NULL");
    const rocket_dmabuf dmabuf = Complete(*given);
    const Model& model = session->model.loaded.Get();
    const std::vector<Tensor>& ports = is_output ? model.outputs() : model.inputs();
    Require(index < ports.size(), "there is no {} {}", is_output ? "output" : "input", index);
    Require(dmabuf.rows > 0 || dmabuf.row_stride == 0, "a row stride needs the count of rows");
    auto made = std::make_unique<rocket_buffer>(
        ports[index], dmabuf.fd,
        Placing{dmabuf.offset, std::max<size_t>(dmabuf.rows, 1), dmabuf.row_stride},
        (is_output ? state.bound_outputs : state.bound_inputs)[index]);
    Require(!is_output || made->tensor.writable(), "an output's dma-buf must be open for writing");
    if (!is_output) made->tensor.TryDirect(model, state.session.first(), state.core);
    return state.buffers.emplace_back(std::move(made)).get();
  });
}

void RequireInputsGiven(const rocket_session& session, const State& state) {
  for (size_t i = 0; i < session.inputs.size(); ++i) {
    Require(state.bound_inputs[i] != nullptr ||
                session.inputs[i].size() == session.model.inputs[i].bytes,
            "input {} was not set", i);
  }
}

const std::vector<ByteView>& Infer(const rocket_session& session, State& state) {
  const auto& bound = state.bound_inputs;
  if (!bound.empty() && bound[0] != nullptr && bound[0]->direct() != nullptr)
    return bound[0]->direct()->Run();
  std::vector<ByteView> views(session.inputs.begin(), session.inputs.end());
  for (size_t i = 0; i < views.size(); ++i) {
    if (bound[i] != nullptr) views[i] = bound[i]->CopyOut();
  }
  return state.session.Run(views);
}

void RunGiven(const rocket_session& session, State& state) {
  const std::lock_guard lock(state.mutex);
  const std::vector<ByteView>& outputs = Infer(session, state);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (state.bound_outputs[i] != nullptr) state.bound_outputs[i]->CopyIn(outputs[i]);
  }
  state.outputs = Transformed(outputs, ToBytes<ByteView>);
}

}  // namespace
}  // namespace rocket::c_api

namespace api = rocket::c_api;

rocket_status rocket_session_set_input(rocket_session* session, size_t index, const void* data,
                                       size_t size) {
  return api::Guard([&] {
    api::State& state = api::IdleState(session);
    api::RequireTensor("input", index, rocket_model_input(&session->model, index), data, size);
    const auto* first = static_cast<const uint8_t*>(data);
    session->inputs[index].assign(first, first + size);
    state.bound_inputs[index] = nullptr;
  });
}

rocket_status rocket_session_run(rocket_session* session) {
  return api::Guard([&] {
    api::State& state = api::IdleState(session);
    api::RequireInputsGiven(*session, state);
    state.outputs.clear();
    api::RunGiven(*session, state);
  });
}

rocket_status rocket_session_start(rocket_session* session, int input_fence, int* fence) {
  return api::Guard([&] {
    if (fence != nullptr) *fence = -1;
    api::State& state = api::IdleState(session);
    api::RequireInputsGiven(*session, state);
    state.outputs.clear();
    const int ended =
        state.worker.Start(input_fence, [session, &state] { api::RunGiven(*session, state); });
    if (fence != nullptr) {
      *fence = ended;
    } else {
      close(ended);
    }
  });
}

rocket_status rocket_session_wait(rocket_session* session) {
  return api::Guard([&] {
    rocket::Require(session != nullptr, "the session is NULL");
    session->state.Get().worker.Wait();
  });
}

rocket_status rocket_session_get_output(const rocket_session* session, size_t index, void* data,
                                        size_t size) {
  return api::Guard([&] {
    const std::vector<rocket::Bytes>& outputs = api::IdleState(session).outputs;
    api::RequireTensor("output", index, rocket_model_output(&session->model, index), data, size);
    rocket::Require(!outputs.empty(), "there is no output: the latest run did not succeed");
    rocket::CopyBytes(outputs[index], data);
  });
}

rocket_status rocket_session_import_input(rocket_session* session, size_t index,
                                          const rocket_dmabuf* dmabuf, rocket_buffer** buffer) {
  return api::Import(session, false, index, dmabuf, buffer);
}

rocket_status rocket_session_import_output(rocket_session* session, size_t index,
                                           const rocket_dmabuf* dmabuf, rocket_buffer** buffer) {
  return api::Import(session, true, index, dmabuf, buffer);
}

rocket_status rocket_session_bind(rocket_session* session, const rocket_buffer* buffer) {
  return api::Guard([&] {
    rocket_buffer& own = **api::FindBuffer(api::IdleState(session), buffer);
    own.port = &own.tensor;
  });
}

rocket_status rocket_session_unbind_output(rocket_session* session, size_t index) {
  return api::Guard([&] {
    api::State& state = api::IdleState(session);
    rocket::Require(index < state.bound_outputs.size(), "there is no output {}", index);
    state.bound_outputs[index] = nullptr;
  });
}

rocket_status rocket_session_release(rocket_session* session, rocket_buffer* buffer) {
  return api::Guard([&] {
    api::State& state = api::IdleState(session);
    const auto found = api::FindBuffer(state, buffer);
    if (buffer->port == &buffer->tensor) buffer->port = nullptr;
    state.buffers.erase(found);
  });
}

const char* rocket_buffer_why_copied(const rocket_buffer* buffer) {
  if (buffer == nullptr) return "the buffer is NULL";
  const std::string& why = buffer->tensor.why_copied();
  return why.empty() ? nullptr : why.c_str();
}
