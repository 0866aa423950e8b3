// SPDX-License-Identifier: MIT
#include "userspace/runtime/rocket_npu.h"

#include "userspace/base/error.h"
#include "userspace/compiler/compile.h"
#include "userspace/device/open.h"
#include "userspace/import/model.h"
#include "userspace/runtime/session.h"

struct rocket_session {
  rocket_session(const rocket::Graph& graph, const char* device_name, std::optional<int> core)
      : device(rocket::OpenDevice(device_name)),
        session(*device, rocket::Compile(graph, rocket::OptionsFor(*device)), core),
        inputs(session.program().inputs.size()) {}

  std::unique_ptr<rocket::Device> device;
  rocket::Session session;
  std::vector<rocket::Bytes> inputs;
  std::vector<rocket::Bytes> outputs;
};

namespace {

using rocket::Require;

thread_local std::string last_error;

template <typename Body>
rocket_status Guard(Body body) {
  try {
    body();
    return ROCKET_OK;
  } catch (const rocket::Error& error) {
    constexpr rocket_status kByKind[] = {ROCKET_ERROR_INPUT, ROCKET_ERROR_UNSUPPORTED,
                                         ROCKET_ERROR_DEVICE, ROCKET_ERROR_INTERNAL};
    last_error = error.what();
    return kByKind[static_cast<int>(error.kind())];
  } catch (const std::exception& error) {
    last_error = error.what();
    return ROCKET_ERROR_INTERNAL;
  }
}

size_t SizeOf(const rocket_session* session, std::vector<rocket::TensorId> rocket::Program::*list,
              size_t index) {
  if (session == nullptr) return 0;
  const rocket::Program& program = session->session.program();
  return index < (program.*list).size() ? program.tensors[(program.*list)[index]].bytes() : 0;
}

void RequireTensor(const char* role, size_t index, size_t expected, const void* data, size_t size) {
  Require(expected != 0, "there is no {} {}", role, index);
  Require(data != nullptr, "the data of {} {} is NULL", role, index);
  Require(size == expected, "{} {} has {} bytes, not {}", role, index, expected, size);
}

}  // namespace

const char* rocket_last_error() { return last_error.c_str(); }

rocket_status rocket_session_open(const char* model_path, const char* device, int core,
                                  rocket_session** session) {
  return Guard([&] {
    Require(session != nullptr, "the place for the session is NULL");
    *session = nullptr;
    Require(model_path != nullptr, "the model's path is NULL");
    *session = new rocket_session(rocket::LoadModel(model_path), device == nullptr ? "" : device,
                                  core == ROCKET_ANY_CORE ? std::nullopt : std::optional(core));
  });
}

void rocket_session_close(rocket_session* session) { delete session; }

size_t rocket_session_input_size(const rocket_session* session, size_t index) {
  return SizeOf(session, &rocket::Program::inputs, index);
}

size_t rocket_session_output_size(const rocket_session* session, size_t index) {
  return SizeOf(session, &rocket::Program::outputs, index);
}

rocket_status rocket_session_set_input(rocket_session* session, size_t index, const void* data,
                                       size_t size) {
  return Guard([&] {
    RequireTensor("input", index, rocket_session_input_size(session, index), data, size);
    const auto* first = static_cast<const uint8_t*>(data);
    session->inputs[index].assign(first, first + size);
  });
}

rocket_status rocket_session_run(rocket_session* session) {
  return Guard([&] {
    Require(session != nullptr, "the session is NULL");
    for (size_t i = 0; i < session->inputs.size(); ++i) {
      Require(!session->inputs[i].empty(), "input {} was not set", i);
    }
    session->outputs.clear();
    session->outputs = session->session.Run(session->inputs);
  });
}

rocket_status rocket_session_get_output(const rocket_session* session, size_t index, void* data,
                                        size_t size) {
  return Guard([&] {
    RequireTensor("output", index, rocket_session_output_size(session, index), data, size);
    Require(!session->outputs.empty(), "there is no output: the latest run did not succeed");
    std::memcpy(data, session->outputs[index].data(), size);
  });
}
