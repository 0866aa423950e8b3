// SPDX-License-Identifier: MIT
// Where nobody knows what a board does, the model can be switched to each hypothesis.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rocket::sim {

struct Question {
  std::string_view name;
  std::vector<std::string_view> answers;  // The first is the default.
};

// Each has a probe of the same name in rocket-test. docs/probes.md explains the answers.
std::span<const Question> Questions();

// Faults that a board shows only now and then, and other ways for the host's cache to behave. Their
// answers are "off" and "on".
std::span<const Question> Injections();

class Assumptions {
 public:
  Assumptions() = default;
  // From a list such as "floor=enable-bit,stale-divisor=on".
  explicit Assumptions(std::string_view settings);

  // Both must exist.
  bool Holds(std::string_view question, std::string_view answer) const;

 private:
  std::map<std::string_view, std::string_view> chosen_;
};

}  // namespace rocket::sim
