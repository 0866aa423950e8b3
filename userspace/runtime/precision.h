// SPDX-License-Identifier: MIT
// What a Model has learnt about how well its float layers bear fp16. docs/models.md has the rules.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "userspace/runtime/loaded_program.h"

namespace rocket {

class Session;

// Any number of threads may use one.
class PrecisionRecord {
 public:
  using Loaded = std::shared_ptr<const LoadedProgram>;

  // Tells whether the latest run of `session` must be compared with float32. It must if it has
  // overflowed, or has given fp16 values of another magnitude than any run that was compared, or
  // while the network is on probation.
  bool Doubts(const Session& session) const;
  // Notes that such a run was close enough, and whether it was only `narrowly` so. `inputs` is a
  // digest of its inputs.
  void Accept(const Session& session, const std::string& inputs, bool narrowly);
  // Tells whether the latest run that was accepted had these inputs, in this Program.
  bool JustAccepted(const Session& session, const std::string& inputs) const;

  // Returns the names for CompileOptions::wide.
  std::set<std::string> wide() const;
  void Widen(const std::set<std::string>& names);

  // Returns the Program that takes the place of `original`, or null if one must be compiled.
  Loaded Current(const Loaded& original) const;
  void Replace(const Loaded& original, Loaded revised);

 private:
  // A tensor's spread is the distance from its least value to its greatest.
  struct Seen {
    float peak = 0;
    std::bitset<64> spreads;  // Each bit stands for one power of two.
  };

  mutable std::mutex mutex_;
  std::map<std::string, Seen, std::less<>> seen_;  // Tensors keep their names from size to size.
  std::set<std::string> wide_;
  // Errors vary severalfold from input to input, so one narrow pass shows little. After the first
  // since layers were last widened, this many more inputs are compared.
  static constexpr int kProbation = 16;
  std::optional<int> probation_;
  std::pair<const Program*, std::string> accepted_;
  std::map<std::weak_ptr<const LoadedProgram>, Loaded, std::owner_less<>> revised_;
};

}  // namespace rocket
