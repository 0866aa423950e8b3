// SPDX-License-Identifier: MIT
#include "userspace/api/ggml/npu.h"

#include <sys/sysinfo.h>

#include <charconv>
#include <cstring>
#include <utility>

#include "userspace/base/usage.h"
#include "userspace/device/open.h"
#include "userspace/frontends/gguf/gguf.h"

namespace rocket::ggml {
namespace {

// A weight of four bits doubles in size, so a model that fits the CPU may not fit here.
int64_t MemoryLimit() {
  const char* const given = std::getenv("ROCKET_GGML_MIB");
  if (given == nullptr || *given == '\0') {
    struct sysinfo system {};
    sysinfo(&system);
    return int64_t{1} * system.totalram * system.mem_unit / 2;
  }
  uint32_t mib = 0;
  const auto [end, error] = std::from_chars(given, given + std::strlen(given), mib);
  Require(error == std::errc() && *end == '\0', "ROCKET_GGML_MIB is '{}', which is no count of MiB",
          given);
  return int64_t{mib} << 20;
}

std::string KeyOf(const Tensor& weights) {
  return fmt::format("{} {} {}", weights.name, weights.sizes[0], weights.sizes[1]);
}

// Adds to a counter of `rocket exec` as much as `value` has passed its greatest so far.
void Raise(std::atomic<uint64_t>& counter, int64_t& greatest, int64_t value) {
  if (value > greatest) counter += value - std::exchange(greatest, value);
}

}  // namespace

Npu::Npu(const Host& its_host)
    : host(its_host), engine([] { return OpenDevice(""); }), limit_(MemoryLimit()) {}

bool Npu::CanPack(const Tensor& weights) {
  return weights.op == 0 && weights.viewed == nullptr && weights.sizes[2] * weights.sizes[3] == 1 &&
         IsPackedType(weights.type) && weights.sizes[0] > 0 &&
         weights.sizes[0] <= npu::LinearPlan::kMaxDepth && weights.sizes[1] > 0 &&
         weights.sizes[1] <= INT32_MAX;
}

bool Npu::Admit(const Tensor& weights) {
  if (!works_) {
    works_ = false;
    works_ = engine.Works();
  }
  if (!*works_) return false;
  const std::string key = KeyOf(weights);
  if (promised_.contains(key)) return true;
  const int64_t bytes = weights.sizes[0] * weights.sizes[1];
  if (packed_ + promised_bytes_ + bytes > limit_) {
    if (!std::exchange(told_of_memory_, true)) {
      Tell(
          fmt::format("some weights stay on the CPU, since the NPU's may take only {} MiB. "
                      "ROCKET_GGML_MIB sets that",
                      limit_ >> 20));
    }
    return false;
  }
  promised_bytes_ += promised_[key] = bytes;
  return true;
}

void Npu::Leave(const Tensor& weights) {
  Usage* const usage = SharedUsage();
  if (usage != nullptr && left_.insert(KeyOf(weights)).second) ++usage->matrices_left;
}

std::shared_ptr<const LinearEngine::Matrix> Npu::Pack(const Tensor& weights, const uint8_t* data) {
  const TypeTraits& traits = *host.traits_of(weights.type);
  auto matrix = engine.Pack(weights.sizes[0], weights.sizes[1], [&](cpu::ColumnRequest request) {
    traits.to_floats(data + request.column * weights.strides[1], request.weights.data(),
                     weights.sizes[0]);
  });
  if (const auto promise = promised_.extract(KeyOf(weights))) promised_bytes_ -= promise.mapped();
  packed_ += matrix->packed_bytes();
  if (Usage* const usage = SharedUsage()) ++usage->matrices;
  CountMemory();
  return matrix;
}

void Npu::Release(const LinearEngine::Matrix& matrix) { packed_ -= matrix.packed_bytes(); }

// The product with the rows of an identity matrix is the weights themselves.
void Npu::Unpack(const LinearEngine::Matrix& matrix, int type, uint8_t* data) {
  if (!std::exchange(told_of_unpacking_, true))
    Tell("warning: the program reads weights back, and gets them as rounded for the NPU");
  constexpr size_t kRows = 64;
  const size_t depth = matrix.depth(), columns = matrix.columns();
  std::vector<float> weights(columns * depth), identity, results(kRows * columns);
  for (size_t first = 0; first < depth; first += kRows) {
    const size_t rows = std::min(kRows, depth - first);
    identity.assign(rows * depth, 0);
    for (size_t row = 0; row < rows; ++row) identity[row * depth + first + row] = 1;
    engine.Multiply(rows, identity.data(), {{{&matrix, results.data()}}});
    for (size_t i = 0; i < rows * columns; ++i)
      weights[i % columns * depth + first + i / columns] = results[i];
  }
  host.quantise(type, weights.data(), data, 0, columns, depth, nullptr);
}

void Npu::Multiply(int rows, const float* input, std::span<const LinearEngine::Product> products) {
  const int64_t before = engine.submits(), bindings = engine.bindings_made();
  engine.Multiply(rows, input, products);
  Usage* const usage = SharedUsage();
  if (usage == nullptr) return;
  usage->submits += engine.submits() - before;
  if (engine.bindings_made() != bindings) CountMemory();
}

void Npu::CountMemory() {
  Usage* const usage = SharedUsage();
  if (usage == nullptr) return;
  Raise(usage->packed_bytes, most_packed_, packed_);
  Raise(usage->device_bytes, most_on_device_, engine.device_bytes());
}

}  // namespace rocket::ggml
