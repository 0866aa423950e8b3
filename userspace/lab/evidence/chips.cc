// SPDX-License-Identifier: MIT
// The list of the chips whose compiler can be compared with other generators.
#include "userspace/base/file.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/lab/rk3576/comparison.h"
#include "userspace/lab/rk3588/comparison.h"

namespace rocket::evidence {

std::vector<PartComparison> CompareCase(const std::string& path) {
  const Program theirs = LoadStream(path);
  return theirs.chip == &rk3588::kChip ? rk3588::CompareConvolutions(theirs)
                                       : rk3576::CompareCase(path);
}

}  // namespace rocket::evidence
