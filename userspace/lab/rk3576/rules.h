// SPDX-License-Identifier: MIT
// Why a field of ours may differ from another generator's. A rule names its fields, and checks
// that the two values mean the same.
#pragma once

#include <span>
#include <vector>

#include "userspace/lab/evidence/listing.h"

namespace rocket::evidence {

// Two tasks that compute the same part of `graph`'s one operator.
struct Pair {
  Side ours;
  Side theirs;
  const Graph& graph;
  int channels;  // Without padding.
};

struct Rule {
  const char* name;
  const char* reason;
  std::vector<const hw::Field*> fields;
  bool (*holds)(const hw::Field& field, const Pair& pair);
};

std::span<const Rule> Rules();

// This one is for the packed weights, and has no field.
const Rule& WeightSplitRule();

// Null if none explains why `field` differs.
const Rule* RuleFor(const hw::Field& field, const Pair& pair);

}  // namespace rocket::evidence
