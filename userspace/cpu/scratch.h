// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <memory>

namespace rocket::cpu {

// An array that starts on a cache line. Unlike a vector, it is not cleared.
template <typename T>
class Scratch {
 public:
  explicit Scratch(size_t count = 0)
      : storage_(count == 0 ? nullptr : new uint8_t[count * sizeof(T) + kLine]) {}

  T* get() const {
    uint8_t* const start = storage_.get();
    return reinterpret_cast<T*>(start + -reinterpret_cast<uintptr_t>(start) % kLine);
  }
  uint8_t* bytes() const { return reinterpret_cast<uint8_t*>(get()); }
  T& operator[](size_t index) const { return get()[index]; }

 private:
  static constexpr size_t kLine = 64;

  std::unique_ptr<uint8_t[]> storage_;
};

}  // namespace rocket::cpu
