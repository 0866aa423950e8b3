// SPDX-License-Identifier: MIT
// Cases, and running them with a report in KTAP.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket::selftest {

// What a case works with. A case fails if a check does, or if it throws.
class Context {
 public:
  Context(Device& device, std::ostream& out) : device_(device), out_(out) {}

  Device& device() const { return device_; }
  bool failed() const { return failed_; }

  void Note(const std::string& text);

  template <typename... Args>
  void Check(bool ok, fmt::format_string<Args...> complaint, Args&&... args) {
    if (ok) return;
    failed_ = true;
    Note(fmt::format(complaint, std::forward<Args>(args)...));
  }

 private:
  Device& device_;
  std::ostream& out_;
  bool failed_ = false;
};

struct Case {
  std::string name;
  std::string description;
  std::function<void(Context&)> run;
};

using Cases = std::vector<Case>;

// `pattern` is any part of a name, or with * ? [ a glob for the whole of it.
Cases Matching(const Cases& cases, const std::string& pattern);

// Prints the plan and each result. True if all passed.
bool RunCases(const Cases& cases, Device& device, std::ostream& out);

}  // namespace rocket::selftest
