// SPDX-License-Identifier: MIT
// Holds the result of comparing our compiler with another generator, on that generator's own
// operators. The comparison itself depends on the registers, so each chip has its own.
#pragma once

#include <string>
#include <vector>

#include "userspace/lab/evidence/listing.h"

namespace rocket::evidence {

// These two tasks compute the same part of `graph`'s one operator.
struct Pair {
  Side ours;
  Side theirs;
  const Graph& graph;
  int channels;  // The count leaves out padding channels.
};

// Gives a reason why some fields may differ. `holds` checks that the two values mean the same.
struct Rule {
  const char* name;
  const char* reason;
  std::vector<const hw::Field*> fields;
  bool (*holds)(const hw::Field& field, const Pair& pair);
};

// The verdicts run from best to worst.
enum class Verdict { kEqual, kExplained, kUnsupported, kUnexplained };

const char* Name(Verdict verdict);

struct PartComparison {
  struct Entry {
    Difference difference;  // Our value is on the left.
    const Rule* rule;       // It is null if no rule explains the difference.
  };

  std::string name;
  std::string unsupported;  // If the part is unsupported, this says why.
  int64_t fields = 0;       // This and `constants` count the values that were compared.
  int64_t constants = 0;
  std::vector<Entry> entries;

  Verdict verdict() const;
};

// `path` is a vendor case or a job folder.
std::vector<PartComparison> CompareCase(const std::string& path);

// Returns the cases at any depth under `folder`, in order. There are none if it is a case itself,
// or is not a folder.
std::vector<std::string> FindCases(const std::string& folder);

}  // namespace rocket::evidence
