// SPDX-License-Identifier: MIT
#pragma once

#include <concepts>

namespace rocket {

// Refers to a callback for the length of one call. Unlike std::function, it never allocates.
template <typename Argument>
class FunctionRef {
 public:
  template <std::invocable<Argument> Function>
  FunctionRef(const Function& function)  // NOLINT(google-explicit-constructor): it stands for one.
      : function_(&function), call_([](const void* held, Argument argument) {
          (*static_cast<const Function*>(held))(argument);
        }) {}

  void operator()(Argument argument) const { call_(function_, argument); }

 private:
  const void* function_;
  void (*call_)(const void*, Argument);
};

}  // namespace rocket
