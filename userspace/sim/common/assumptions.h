// SPDX-License-Identifier: MIT
// Where nobody knows what a board does, the sim can be switched to each hypothesis.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/sim/common/breakage.h"

namespace rocket::sim {

struct Question {
  std::string_view name;
  std::vector<std::string_view> answers;  // The first answer is the default.
};

// These settings inject faults that a board shows only now and then, or change how the host's cache
// and the sim's own arithmetic work.
std::span<const Question> Injections();

class Assumptions {
 public:
  // `questions` are the chip's, and must outlive this object. `settings` is a list such as
  // "floor=enable-bit,stale-divisor=on".
  explicit Assumptions(std::span<const Question> questions, std::string_view settings = "");

  // Whether `answer` is the one in force. Fails if the question or the answer does not exist.
  bool Holds(std::string_view question, std::string_view answer) const;

  // Returns what each `broken` setting has named, even if that is "none".
  const std::vector<Breakage>& breakages() const { return breakages_; }

 private:
  std::span<const Question> questions_;
  std::vector<Breakage> breakages_;
  std::map<std::string_view, std::string_view> chosen_;
};

}  // namespace rocket::sim
