// SPDX-License-Identifier: MIT
#include "userspace/sim/common/breakage.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "userspace/base/error.h"

namespace rocket::sim {
namespace {

// The sim has a list of its own, since it shares no code with the compiler.
constexpr std::string_view kFormNames[] = {"none",
                                           "all",
                                           "convolution",
                                           "depthwise",
                                           "max-pool",
                                           "average-pool",
                                           "matmul-int8",
                                           "matmul-fp16",
                                           "equal-shifts",
                                           "unpadded-channels",
                                           "large-buffer",
                                           "negated-weights",
                                           "packed-image",
                                           "table",
                                           "chain",
                                           "chained-table",
                                           "converted-image",
                                           "kept-rows",
                                           "clamps",
                                           "fused-table",
                                           "fused-add",
                                           "leaky-relu",
                                           "dpu-add",
                                           "dpu-multiply",
                                           "wide-pool",
                                           "broadcast",
                                           "nearest-resize",
                                           "sliced-pool",
                                           "fp16-convolution",
                                           "fp16-depthwise",
                                           "fp16-packed-image",
                                           "fp16-clamps",
                                           "fp16-table",
                                           "int8-to-fp16",
                                           "transposed-convolution",
                                           "second-window",
                                           "lower-clamp",
                                           "matmul-int4",
                                           "norm",
                                           "fp16-prelu",
                                           "fp16-arithmetic",
                                           "fp16-fused-add",
                                           "fp16-multiply",
                                           "fp16-negative-clamp",
                                           "fp16-pooling",
                                           "fp16-to-int8",
                                           "dilation",
                                           "dpu-copy",
                                           "clamped-add",
                                           "rounded-add",
                                           "packed-table"};

// These are in the order of the enumerators.
constexpr std::string_view kSymptomNames[] = {"wrong",  "unwritten",  "edge",     "size",
                                              "hang",   "fault",      "next-job", "one-core",
                                              "beside", "second-run", "freeze"};

size_t IndexIn(std::span<const std::string_view> names, std::string_view name, const char* what) {
  const auto found = std::ranges::find(names, name);
  Require(found != names.end(), "the sim's setting 'broken' knows no {} '{}'; it has {}", what,
          name, fmt::join(names, ", "));
  return found - names.begin();
}

}  // namespace

Breakage Breakage::Parse(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view kind = colon == text.npos ? kSymptomNames[0] : text.substr(colon + 1);
  return {kFormNames[IndexIn(kFormNames, text.substr(0, colon), "form")],
          static_cast<Symptom>(IndexIn(kSymptomNames, kind, "kind of failure"))};
}

}  // namespace rocket::sim
