// SPDX-License-Identifier: MIT
// Read-only bytes that are cheap to copy. Constants are held this way.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "userspace/base/bytes.h"

namespace rocket {

// A view that keeps its bytes alive, whether they are a vector or a part of a mapped file. Copies
// share the bytes. They may lie at any alignment, so read wider values with Load().
class SharedBytes {
 public:
  SharedBytes() = default;
  // Takes the vector over. To copy bytes that stay with the caller, pass ToBytes(bytes).
  SharedBytes(Bytes&& bytes)  // NOLINT(google-explicit-constructor)
      : vector_(std::make_shared<Bytes>(std::move(bytes))) {}
  // Views `bytes`, which must stay valid and unchanged for as long as `owner` lives.
  SharedBytes(std::shared_ptr<const void> owner, ByteView bytes)
      : viewed_(std::move(owner), bytes.data()), viewed_size_(bytes.size()) {}

  const uint8_t* data() const { return vector_ ? vector_->data() : viewed_.get(); }
  size_t size() const { return vector_ ? vector_->size() : viewed_ ? viewed_size_ : 0; }
  bool empty() const { return size() == 0; }
  const uint8_t* begin() const { return data(); }
  const uint8_t* end() const { return data() + size(); }
  const uint8_t& operator[](size_t index) const { return data()[index]; }
  bool operator==(const SharedBytes& other) const {
    return size() == other.size() && (data() == other.data() || std::ranges::equal(*this, other));
  }

  // Shares `part`, which must lie within these bytes.
  SharedBytes Share(ByteView part) const {
    return vector_ ? SharedBytes(vector_, part) : SharedBytes(viewed_, part);
  }

  // Turns a view into a copy, which no longer depends on what it viewed or keeps that alive.
  void Detach() {
    if (viewed_) Edit();
  }

  // Returns the bytes as a vector to build or change. They are copied first unless this object is
  // their only holder. Do not use the vector once this object has been copied.
  Bytes& Edit() {
    if (vector_.use_count() != 1) *this = Bytes(begin(), end());
    return *vector_;
  }

 private:
  // At most one of the two pointers is set.
  std::shared_ptr<Bytes> vector_;
  std::shared_ptr<const uint8_t> viewed_;
  size_t viewed_size_ = 0;
};

}  // namespace rocket
