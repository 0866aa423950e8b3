// SPDX-License-Identifier: MIT
// A matrix product whose three operands lie in the caller's memory.
#pragma once

#include "userspace/api/rknn/core_choice.h"
#include "userspace/api/rknn/memory.h"
#include "userspace/api/rknn/rknn_matmul_api.h"
#include "userspace/runtime/inherited.h"
#include "userspace/runtime/matmul_engine.h"

namespace rocket::rknn_api {

// The types of A, B and C.
using OperandTypes = std::array<DataType, 3>;
OperandTypes TypesOf(const rknn_matmul_info& info);

// The native layout of B.
struct NativeLayout {
  NativeLayout(DataType type, int depth, int columns);

  size_t IndexOf(size_t k, size_t n) const {
    return ((n / block * (depth_ / kRun) + k / kRun) * block + n % block) * kRun + k % kRun;
  }

  static constexpr int kRun = 32;
  size_t block;  // So many columns lie together.

 private:
  size_t depth_;
};

// One thread at a time may use it, and takes `mutex` to do so.
class Matmul {
 public:
  Matmul(const rknn_matmul_info& info, std::vector<rknn_matmul_shape> shapes, Handle handle);

  rknn_matmul_io_attr Operands(const rknn_matmul_shape& shape) const;
  void SetShape(const rknn_matmul_shape& shape);
  void SetCoreMask(uint32_t mask);
  void SetQuantization(std::string_view name, Quantization quantization);
  void Bind(std::string_view name, std::shared_ptr<Memory> memory);
  void Run();

  std::mutex mutex;

 private:
  enum Operand { kA, kB, kC };

  static Operand Named(std::string_view name);
  size_t BytesOf(Operand operand) const;
  const Memory& MemoryOf(Operand operand) const;
  MatmulEngine& Engine();
  void LoadWeights();
  template <typename In, typename Sum>
  void Multiply(DataType type);

  OperandTypes types_;
  int layout_;  // It is the rknn_matmul_layout of B.
  int domain_;
  Handle handle_;
  std::vector<rknn_matmul_shape> shapes_;
  rknn_matmul_shape shape_;
  std::shared_ptr<InheritedDevice> device_;
  CoreChoice choice_;
  std::optional<PerProcess<MatmulEngine>> engine_;
  std::optional<std::string> weights_;  // If the engine has weights, this is a digest of them.
  std::array<std::shared_ptr<Memory>, 3> memories_;
  std::array<Quantization, 3> quantizations_;
};

}  // namespace rocket::rknn_api
