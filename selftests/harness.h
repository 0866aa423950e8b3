// SPDX-License-Identifier: MIT
// Defines a test case, and runs cases with a report in KTAP.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket::selftest {

// Thrown by a case that this machine cannot run.
struct Skip {
  std::string reason;
};

// What a case works with. A case fails if a check does, or if it throws.
class Context {
 public:
  Context(Device& device, std::ostream& out) : device_(device), out_(out) {}

  Device& device() const { return device_; }
  bool failed() const { return failed_; }

  const std::vector<std::string>& notes() const { return notes_; }
  const std::string& answer() const { return answer_; }

  void Note(const std::string& text);
  // A probe calls this with the hypothesis that held.
  void Conclude(const std::string& answer) { answer_ = answer; }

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
  std::vector<std::string> notes_;
  std::string answer_;
};

struct Case {
  std::string name;
  std::string description;
  std::function<void(Context&)> run;
  bool hangs = false;  // It may hang a core on purpose.
};

using Cases = std::vector<Case>;

// `pattern` is any part of a name, or with * ? [ a glob for the whole of it.
Cases Matching(const Cases& cases, const std::string& pattern);

class Reporter;

// Prints the plan and each result. Returns whether all passed.
bool RunCases(const Cases& cases, Device& device, std::ostream& out, Reporter* reporter = nullptr);

}  // namespace rocket::selftest
