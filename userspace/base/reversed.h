// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

// Walks a container backwards in a range-based loop. Debian 12's Clang, which builds the fuzzers,
// cannot compile std::views::reverse.
template <typename Container>
class Reversed {
 public:
  explicit Reversed(const Container& container) : container_(container) {}
  auto begin() const { return container_.rbegin(); }
  auto end() const { return container_.rend(); }

 private:
  const Container& container_;
};

}  // namespace rocket
