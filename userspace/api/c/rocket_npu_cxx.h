// SPDX-License-Identifier: MIT
// rocket_npu.h for C++17 and later: objects that close themselves, and errors as exceptions.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "rocket_npu.h"

namespace rocket_npu {

class Error : public std::runtime_error {
 public:
  explicit Error(rocket_status status) : std::runtime_error(rocket_last_error()), status_(status) {}
  rocket_status status() const { return status_; }

 private:
  rocket_status status_;
};

inline void Check(rocket_status status) {
  if (status != ROCKET_OK) throw Error(status);
}

// Copies of this object share one model.
class Model {
 public:
  explicit Model(const std::string& path, rocket_model_options options = {}) {
    options.size = sizeof(options);
    rocket_model* model = nullptr;
    Check(rocket_model_open(path.c_str(), &options, &model));
    model_.reset(model, rocket_model_close);
  }

  // Opens a file's contents, which are not needed afterwards.
  static Model FromMemory(const void* data, size_t size, rocket_model_options options = {}) {
    options.size = sizeof(options);
    rocket_model* model = nullptr;
    Check(rocket_model_open_memory(data, size, &options, &model));
    return Model(std::shared_ptr<rocket_model>(model, rocket_model_close));
  }

  const rocket_model* get() const { return model_.get(); }
  std::vector<rocket_tensor> inputs() const { return List(rocket_model_input); }
  std::vector<rocket_tensor> outputs() const { return List(rocket_model_output); }

 private:
  explicit Model(std::shared_ptr<rocket_model> model) : model_(std::move(model)) {}

  std::vector<rocket_tensor> List(const rocket_tensor* (*at)(const rocket_model*, size_t)) const {
    std::vector<rocket_tensor> list;
    while (const rocket_tensor* tensor = at(get(), list.size())) list.push_back(*tensor);
    return list;
  }

  std::shared_ptr<rocket_model> model_;
};

// The outputs of one run, with their shapes. Copies of this object share them.
class Results {
 public:
  explicit Results(rocket_results* results) : results_(results, rocket_results_close) {}

  const rocket_tensor& tensor(size_t index) const {
    const rocket_tensor* found = rocket_results_tensor(results_.get(), index);
    if (found == nullptr) throw std::out_of_range("there is no such output");
    return *found;
  }
  const void* data(size_t index) const { return rocket_results_data(results_.get(), index); }

 private:
  std::shared_ptr<rocket_results> results_;
};

// Threads that share one take turns.
class Session {
 public:
  explicit Session(const Model& model, int core = ROCKET_ANY_CORE) : model_(model) {
    rocket_session* session = nullptr;
    Check(rocket_session_create(model.get(), core, &session));
    session_.reset(session);
  }

  const Model& model() const { return model_; }
  // The calls for dma-bufs and fences take this.
  rocket_session* get() const { return session_.get(); }

  // Writes the outputs into the caller's memory.
  void Run(const std::vector<rocket_input>& inputs, const std::vector<rocket_output>& outputs) {
    Check(rocket_session_infer(session_.get(), inputs.data(), inputs.size(), outputs.data(),
                               outputs.size()));
  }

  std::vector<std::vector<uint8_t>> Run(const std::vector<rocket_input>& inputs) {
    std::vector<std::vector<uint8_t>> results;
    std::vector<rocket_output> outputs;
    for (const rocket_tensor& tensor : model_.outputs()) {
      outputs.push_back({results.emplace_back(tensor.bytes).data(), tensor.bytes});
    }
    Run(inputs, outputs);
    return results;
  }

  // Takes inputs of any shapes that the model allows.
  Results RunArrays(const std::vector<rocket_array>& inputs) {
    rocket_results* results = nullptr;
    Check(rocket_session_infer_arrays(session_.get(), inputs.data(), inputs.size(), &results));
    return Results(results);
  }

 private:
  Model model_;
  std::unique_ptr<rocket_session, void (*)(rocket_session*)> session_{nullptr,
                                                                      rocket_session_close};
};

// Copies of this object share one device.
class Device {
 public:
  explicit Device(const std::string& name = "") {
    rocket_device* device = nullptr;
    Check(rocket_device_open(name.c_str(), &device));
    device_.reset(device, rocket_device_close);
  }

  rocket_device* get() const { return device_.get(); }

 private:
  std::shared_ptr<rocket_device> device_;
};

// Threads that share one take turns.
class Matmul {
 public:
  Matmul(const Device& device, rocket_matmul_options options, int core = ROCKET_ANY_CORE) {
    options.size = sizeof(options);
    rocket_matmul* matmul = nullptr;
    Check(rocket_matmul_create(device.get(), &options, core, &matmul));
    matmul_.reset(matmul);
  }

  void SetWeights(rocket_weights weights) {
    weights.size = sizeof(weights);
    Check(rocket_matmul_set_weights(matmul_.get(), &weights));
  }

  void Run(size_t rows, const float* input, float* output) {
    Check(rocket_matmul_run(matmul_.get(), rows, input, output));
  }
  void Run(size_t rows, const int8_t* input, int32_t* output) {
    Check(rocket_matmul_run_int8(matmul_.get(), rows, input, output));
  }

 private:
  std::unique_ptr<rocket_matmul, void (*)(rocket_matmul*)> matmul_{nullptr, rocket_matmul_close};
};

}  // namespace rocket_npu
