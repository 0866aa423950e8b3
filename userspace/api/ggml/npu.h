// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "userspace/api/ggml/host.h"
#include "userspace/runtime/linear_engine.h"

namespace rocket::ggml {

// What all the models and contexts of a process share. Its users hold `mutex`.
class Npu {
 public:
  explicit Npu(const Host& its_host);

  // Whether these are weights that the engine can multiply by.
  static bool CanPack(const Tensor& weights);
  // Answers a loader that asks where a matrix is to go, and sets memory aside for it if it is ours.
  bool Admit(const Tensor& weights);
  // Notes a matrix that the host program multiplies by itself.
  void Leave(const Tensor& weights);

  // `data` holds the weights in their own type.
  std::shared_ptr<const LinearEngine::Matrix> Pack(const Tensor& weights, const uint8_t* data);
  // Gives back the memory that Pack() has counted.
  void Release(const LinearEngine::Matrix& matrix);
  // Writes the values that products use, rounded to the weights' type again.
  void Unpack(const LinearEngine::Matrix& matrix, int type, uint8_t* data);

  void Multiply(int rows, const float* input, std::span<const LinearEngine::Product> products);

  const Host& host;
  std::mutex mutex;
  LinearEngine engine;

 private:
  void CountMemory();

  std::optional<bool> works_;
  int64_t limit_;
  int64_t packed_ = 0;
  // A loader may ask about a matrix several times before it sends it, if it ever does.
  std::map<std::string, int64_t> promised_;
  int64_t promised_bytes_ = 0;
  std::set<std::string> left_;
  bool told_of_memory_ = false, told_of_unpacking_ = false;
  int64_t most_packed_ = 0, most_on_device_ = 0;
};

}  // namespace rocket::ggml
