// SPDX-License-Identifier: MIT
// The linear layers of a language model. Their weights stay on the NPU, rotated and in int8, and
// all of them share one buffer for rows, one for sums, and a few Programs.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <span>

#include "userspace/cpu/staged_matmul.h"
#include "userspace/device/device.h"
#include "userspace/npu/linear.h"

namespace rocket {

// Returns how linear layers are to run on `device`, less the Forms that have failed there.
npu::LinearPlan LinearPlanFor(const Device& device);

// One thread at a time may use it, or destroy its Matrices. It must outlive them.
class LinearEngine {
 public:
  class Matrix;
  struct Product {
    const Matrix* weights;
    float* output;  // Its rows follow one another.
  };

  // A client of the driver has 4 GiB of addresses, which must also hold its command words.
  static constexpr int64_t kWindowBytes = (int64_t{4} << 30) - (512 << 20);

  // It opens the device once more for each `window_bytes` of weights.
  using Opener = std::function<std::unique_ptr<Device>()>;
  explicit LinearEngine(Opener open, int64_t window_bytes = kWindowBytes);
  ~LinearEngine();

  Device& device() const;

  // Tries a small product, and tells whether this NPU gets such ones right.
  bool Works();

  std::shared_ptr<const Matrix> Pack(int depth, int columns, cpu::ColumnSource source);

  // Multiplies `rows` rows, which follow one another, by each matrix. The matrices have the same
  // depth. It allocates nothing once it has met them together, with about as many rows.
  void Multiply(int rows, const float* input, std::span<const Product> products);

  int64_t submits() const { return submits_; }
  // Counts the times that it has met matrices in a new company, or with a new count of rows.
  int64_t bindings_made() const;
  // Adds up the memory that it holds on the device, with the weights.
  int64_t device_bytes() const;

 private:
  struct Window;
  struct Panel;
  struct Output {
    const Panel* panel;
    float* output;
    size_t pitch;
  };

  Window& WindowWithRoom(int64_t bytes);
  void Run(std::span<const Output> outputs, std::span<const MatmulLayout> layouts);

  Opener open_;
  int64_t window_bytes_;
  std::list<Window> windows_;
  npu::LinearPlan plan_;
  int64_t submits_ = 0;
  // These keep their room from one call to the next.
  std::vector<Output> outputs_;
  std::vector<MatmulLayout> layouts_;
  std::vector<const Panel*> key_;
  std::vector<JobResult> results_;
  RowScales row_scales_;
};

class LinearEngine::Matrix {
 public:
  Matrix(int depth, int columns);
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix();

  int depth() const { return depth_; }
  int columns() const { return columns_; }
  int64_t packed_bytes() const;

 private:
  friend LinearEngine;

  int depth_;
  int columns_;
  std::list<Panel> panels_;
};

}  // namespace rocket
