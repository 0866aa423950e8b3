// SPDX-License-Identifier: MIT
// Our compiler against another generator, on that generator's own operators.
#pragma once

#include <string>
#include <vector>

#include "userspace/lab/evidence/case.h"
#include "userspace/lab/evidence/rules.h"

namespace rocket::evidence {

// From best to worst.
enum class Verdict { kEqual, kExplained, kUnsupported, kUnexplained };

const char* Name(Verdict verdict);

struct PartComparison {
  struct Entry {
    Difference difference;  // Ours is on the left.
    const Rule* rule;       // Null if none explains it.
  };

  std::string name;
  std::string unsupported;  // Why, if it is.
  int64_t fields = 0;       // How many were compared, like the next.
  int64_t constants = 0;
  std::vector<Entry> entries;

  Verdict verdict() const;
};

// Compiles each part with the other generator's tiling and forms, and compares every field. Then
// once more with its multiplier and shifts as well, and compares weights and coefficients.
std::vector<PartComparison> Compare(const Case& theirs);

// `path` is a vendor case or a job folder.
std::vector<PartComparison> CompareCase(const std::string& path);

// The cases at any depth under `folder`, in order. Empty if it is a case itself, or no folder.
std::vector<std::string> FindCases(const std::string& folder);

}  // namespace rocket::evidence
