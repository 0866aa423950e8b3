// SPDX-License-Identifier: MIT
// The setting `broken` makes the sim a board on which some pattern of registers does not work.
#pragma once

#include <string_view>

namespace rocket::sim {

// These are the ways in which boards have been seen to fail. docs/first-use.md describes them.
enum class Symptom {
  kWrong,
  kUnwritten,
  kEdge,
  kSize,
  kHang,
  kFault,
  kNextJob,
  kOneCore,
  kBeside,
  kSecondRun,
  kFreeze,
};

struct Breakage {
  // Reads "FORM" or "FORM:KIND". The Form may also be "all" or "none".
  static Breakage Parse(std::string_view text);

  std::string_view form;
  Symptom symptom;
};

}  // namespace rocket::sim
