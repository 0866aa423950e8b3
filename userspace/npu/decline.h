// SPDX-License-Identifier: MIT
// How a planning pass says that the NPU cannot run an operator. Compile() then gives it to the CPU.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace rocket::npu {

struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void DeclineUnless(bool ok, fmt::format_string<Args...> reason, Args&&... args) {
  if (!ok) throw Declined(fmt::format(reason, std::forward<Args>(args)...));
}

// Of a plane's width, and of a depthwise or pooling task's channels.
inline constexpr int kMaxDimension = 8192;

}  // namespace rocket::npu
