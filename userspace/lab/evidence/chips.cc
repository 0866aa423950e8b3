// SPDX-License-Identifier: MIT
// The list of the chips whose compiler can be compared with other generators.
#include "userspace/lab/rk3576/comparison.h"

namespace rocket::evidence {

// Every case that can be compared so far is the RK3576's.
std::vector<PartComparison> CompareCase(const std::string& path) {
  return rk3576::CompareCase(path);
}

}  // namespace rocket::evidence
