// SPDX-License-Identifier: MIT
// Byte strings, and small helpers for sizes and vectors.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace rocket {

static_assert(std::endian::native == std::endian::little,
              "the NPU and its files are little-endian");

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;
using ByteSpan = std::span<uint8_t>;

constexpr int64_t DivideUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t value, int64_t unit) { return DivideUp(value, unit) * unit; }

// Returns the T at byte `offset`, which need not be aligned.
template <typename T>
T Load(ByteView bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <typename T>
void Store(ByteSpan bytes, size_t offset, T value) {
  std::memcpy(bytes.data() + offset, &value, sizeof(T));
}

// Returns the end of the copy. In GCC 12, std::ranges::copy takes constant bytes one at a time.
inline uint8_t* CopyBytes(ByteView bytes, void* to) {
  return std::copy(bytes.begin(), bytes.end(), static_cast<uint8_t*>(to));
}

template <typename Container>
Bytes ToBytes(const Container& values) {
  const auto* first = reinterpret_cast<const uint8_t*>(values.data());
  return Bytes(first, first + values.size() * sizeof(*values.data()));
}

// Returns a vector of what `function` gives for each of the items, which it takes in order.
template <typename Items, typename Function>
auto Transformed(const Items& items, Function function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

inline std::string_view AsText(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace rocket
