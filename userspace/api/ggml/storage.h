// SPDX-License-Identifier: MIT
#pragma once

#include <map>

#include "userspace/api/ggml/npu.h"

namespace rocket::ggml {

// The memory behind one of ggml's buffers. Tensors lie in it as they would on the host, but for
// matrices of weights: those go to the NPU as they arrive, and their pages here stay untouched.
class Storage {
 public:
  struct Weights {
    std::shared_ptr<const LinearEngine::Matrix> matrix;
    int type;
    size_t bytes;
    bool also_plain;  // The pages hold them too.
  };

  Storage(Npu& npu, size_t size);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  uint8_t* base() const { return base_; }

  // If `weights` is set, the tensor is a constant that may be packed.
  void Write(const Tensor& tensor, size_t offset, ByteView bytes, bool weights);
  void Fill(uint8_t* first, size_t size, uint8_t value);
  void Read(const uint8_t* first, ByteSpan bytes);

  // Packs weights that have arrived in pieces. The caller holds the Npu's mutex.
  const std::shared_ptr<const LinearEngine::Matrix>& MatrixOf(const Tensor& weights);

 private:
  enum class Access { kRead, kWrite };
  void Prepare(const uint8_t* first, size_t size, Access access);
  Weights& Pack(const Tensor& tensor, const uint8_t* data);

  Npu& npu_;
  size_t size_;
  uint8_t* base_;
  std::map<uint8_t*, Weights, std::less<>> packed_;  // The key is the tensor's address.
  std::atomic<bool> has_packed_ = false;
};

}  // namespace rocket::ggml
