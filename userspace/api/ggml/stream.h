// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "userspace/api/ggml/storage.h"

namespace rocket::ggml {

// Computes the graphs of one of ggml's backends, which serves one context of the host program.
//
// ggml hands over only the products between two operators of the CPU. So those that share their
// rows may come in separate calls, as a layer's queries do before its keys and values. A Stream
// learns that, computes the later ones along with the first, and keeps their results. It uses those
// only if the rows then have the very same bytes.
class Stream {
 public:
  using StorageFinder = Storage& (*)(void* buffer);

  Stream(Npu& npu, StorageFinder storage_of) : npu_(npu), storage_of_(storage_of) {}

  void Compute(void* graph);

 private:
  using Matrix = std::shared_ptr<const LinearEngine::Matrix>;
  using KnownMatrix = std::weak_ptr<const LinearEngine::Matrix>;

  // A result that has been computed ahead.
  struct Early {
    KnownMatrix weights;
    size_t offset;  // It lies here in early_results_.
  };

  std::span<const float> RowsOf(const Tensor& tensor);
  void Multiply(std::span<Tensor* const> nodes);
  bool TakeEarly(const Matrix& weights, std::span<float> output);
  void AddFollowers(size_t rows);

  Npu& npu_;
  StorageFinder storage_of_;
  // For a matrix that comes first, this lists those that later calls have given the same rows.
  std::map<KnownMatrix, std::vector<KnownMatrix>, std::owner_less<>> followers_;
  KnownMatrix leader_;
  const Tensor* leaders_rows_ = nullptr;  // This is only compared, since it may be gone.
  std::vector<Early> early_;
  std::vector<float> early_rows_, early_results_;
  // These keep their room from one call to the next.
  std::vector<Tensor*> nodes_;
  std::vector<LinearEngine::Product> products_;
  std::vector<float> gathered_;
};

}  // namespace rocket::ggml
