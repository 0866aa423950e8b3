// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "userspace/base/shared_bytes.h"

namespace rocket::cpu {

struct Panels;

// Keeps constant weights in the form that the products read, from one run to the next. One thread
// at a time may use it. Those that hold the same weights share one packed copy, which is freed with
// the last of them.
class PackedWeights {
 public:
  // Returns `pack()`, whose result must depend only on `source` and on the numbers of `recipe`.
  std::shared_ptr<const Panels> Get(const SharedBytes& source, std::vector<int64_t> recipe,
                                    const std::function<Panels()>& pack);

  // A source is known by its address.
  using Key = std::pair<const void*, std::vector<int64_t>>;

 private:
  std::map<Key, std::shared_ptr<const Panels>> held_;
};

}  // namespace rocket::cpu
