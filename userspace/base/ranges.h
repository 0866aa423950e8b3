// SPDX-License-Identifier: MIT
// Parts of a byte string, and a view that reaches only those.
#pragma once

#include <algorithm>
#include <iterator>

#include "userspace/base/bytes.h"
#include "userspace/base/error.h"

namespace rocket {

struct ByteRange {
  size_t offset;
  size_t size;

  size_t end() const { return offset + size; }
  bool operator==(const ByteRange&) const = default;
};

// The ranges are in ascending order, and none is empty.
using Ranges = std::vector<ByteRange>;

// Appends `range`, which starts no earlier than the last of `ranges`. It joins them if they meet.
inline void Extend(Ranges& ranges, ByteRange range) {
  if (range.size == 0) return;
  if (ranges.empty() || range.offset > ranges.back().end()) return ranges.push_back(range);
  ranges.back().size = std::max(ranges.back().end(), range.end()) - ranges.back().offset;
}

template <typename Byte>
class RangedView {
 public:
  // This view reaches all of `bytes`.
  template <std::convertible_to<std::span<Byte>> Whole>
  RangedView(Whole&& bytes)  // NOLINT(*-explicit-*,*-forwarding-reference-*): it stands for a span.
      : bytes_(bytes), latest_{0, bytes_.size()} {}
  RangedView(std::span<Byte> bytes, std::span<const ByteRange> ranges)
      : bytes_(bytes), ranges_(ranges) {}

  // Returns those bytes, and fails unless a single range holds them all.
  std::span<Byte> At(size_t offset, size_t size) const {
    offset += start_;
    if (!Holds(latest_, offset, size)) {
      const auto next = std::ranges::upper_bound(ranges_, offset, {}, &ByteRange::offset);
      if (next != ranges_.begin()) latest_ = *std::prev(next);
      if (!Holds(latest_, offset, size)) {
        Fail(ErrorKind::kInternal, "{} bytes at offset {} lie outside the view", size, offset);
      }
    }
    return bytes_.subspan(offset, size);
  }

  // Returns the same view, with offsets that count from `offset`.
  RangedView From(size_t offset) const {
    RangedView moved = *this;
    moved.start_ += offset;
    return moved;
  }

 private:
  static bool Holds(ByteRange range, size_t offset, size_t size) {
    return offset >= range.offset && offset <= range.end() && size <= range.end() - offset;
  }

  std::span<Byte> bytes_;
  std::span<const ByteRange> ranges_;
  size_t start_ = 0;
  mutable ByteRange latest_{};
};

using ReadView = RangedView<const uint8_t>;
using WriteView = RangedView<uint8_t>;

}  // namespace rocket
