// SPDX-License-Identifier: MIT
// What the hazards of one task do to its output. docs/hazards.md lists them by number.
#pragma once

#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/hw/field.h"

namespace rocket::sim {

// What becomes of an element of the output, from best to worst.
enum class Outcome { kRight, kWrong, kUnwritten };

// Part of a task's output.
struct Region {
  int first_channel = 0;
  int end_channel = INT_MAX;
  int first_row = 0;
  int first_column = 0;
};

// Thrown when a hazard leaves nothing to compute. The task still ends as its Effects say.
struct Abandoned {};

class Effects {
 public:
  // Each chip numbers its hazards after a letter of its own.
  explicit Effects(char series) : series_(series) {}

  // Records that the task met a hazard. `why` continues after the field's name, as in "is 0".
  void Note(int hazard, const hw::Field& field, std::string_view why);
  void Damage(int hazard, const hw::Field& field, std::string_view why, Outcome outcome,
              Region region = {});
  // Does the same as Damage(), for a cause that is no hazard of the list.
  void Spoil(const std::string& why, Outcome outcome, Region region = {});
  // The task writes what it would, but never reports completion.
  void Hang(int hazard, const hw::Field& field, std::string_view why);
  [[noreturn]] void Abandon(int hazard, const hw::Field& field, std::string_view why,
                            Outcome outcome);

  bool hangs() const { return hangs_; }
  bool damages() const { return !damage_.empty(); }
  Outcome OutcomeOf(int channel, int row, int column) const;
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  char series_;
  std::vector<std::string> notes_;
  std::vector<std::pair<Region, Outcome>> damage_;
  bool hangs_ = false;
};

}  // namespace rocket::sim
