// SPDX-License-Identifier: MIT
// The one exception type that crosses the library's interfaces.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace rocket {

enum class ErrorKind {
  kInput,        // A file, argument or tensor is wrong.
  kUnsupported,  // It is valid, but this stack cannot run it.
  kDevice,       // The NPU cannot be used, or a job failed.
  kInternal,     // This stack has a bug.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

// Fails with ErrorKind::kInput unless `ok`.
template <typename... Args>
void Require(bool ok, fmt::format_string<Args...> format, Args&&... args) {
  if (!ok) Fail(ErrorKind::kInput, format, std::forward<Args>(args)...);
}

// Returns `body()`. An Error that leaves it gets `context` in front of its message.
template <typename Body>
auto WithContext(const std::string& context, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.kind(), context + ": " + error.what());
  }
}

}  // namespace rocket
