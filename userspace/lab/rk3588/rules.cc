// SPDX-License-Identifier: MIT
// The reasons why our fields may differ from another generator's on the RK3588.
#include "userspace/lab/rk3588/comparison.h"

namespace rocket::evidence::rk3588 {

std::span<const Rule> Rules() {
  using Field = const hw::Field&;
  static const Rule rules[] = {
      {"leading-rows",
       "We fetch the whole window before computing, which boards have run at every size. The "
       "vendor's rule for fewer rows is unknown.",
       {&cna::kLeadRows},
       [](Field field, const Pair& p) {
         return p.ours.task[field] == p.theirs.task[cna::kHeight] + 1;
       }},
      {"six-bit-channels",
       "The vendor keeps only six bits of the count of real input channels. Boards have run both.",
       {&cna::kRealChannels},
       [](Field field, const Pair& p) {
         return (p.ours.task[field] - p.theirs.task[field]) % 64 == 0;
       }},
      {"spare-banks",
       "We give the features the banks that they need. The vendor may give more, as to a layer's "
       "other windows.",
       {&cna::kFeatureBanks, &cna::kWeightBanks},
       [](Field, const Pair& p) {
         return p.theirs.task[cna::kFeatureBanks] > p.ours.task[cna::kFeatureBanks] &&
                p.theirs.task[cna::kFeatureBanks] + p.theirs.task[cna::kWeightBanks] == kBanks;
       }},
      {"kept-weights",
       "Each of our tasks fetches its weights, so that a job can be cut anywhere.",
       {&cna::kKeepWeights},
       [](Field field, const Pair& p) { return p.ours.task[field] == 0; }},
      {"own-table",
       "Our task loads its own table, and lands on its entries. The vendor's interpolates in an "
       "earlier task's.",
       {&dpu::kLutSelect, &dpu::kBnFactor, &dpu::kBnShift, &dpu::kBnNegativeShift,
        &dpu::kLutSlopeAbove, &dpu::kLutShiftAbove},
       [](Field, const Pair& p) {
         return UsesTable(p.theirs.task) && !p.ours.task.table_entries().empty();
       }},
      {"table-to-fp32",
       "The vendor writes a table's integers as fp32, and scales them in another task. We scale "
       "them at once.",
       {&dpu::kOutputPrecision, &dpu::kPassAtoms, &dpu::kPassAtoms1, &dpu::kPassAtoms2,
        &dpu::kPassStride, &dpu::kOutputOffset, &dpu::kOutputMultiplier, &dpu::kOutputExponent},
       [](Field, const Pair& p) {
         return UsesTable(p.theirs.task) && p.theirs.task[dpu::kOutputPrecision] == kFp32;
       }},
      {"one-pixel-addend",
       "On a plane of one pixel, an addend for each channel is one for each element.",
       {&dpu::kEwEachElement, &rdma::kEwEachElement, &rdma::kSourceOff, &rdma::kPairing,
        &rdma::kGroupGap, &rdma::kEwGroupGap},
       [](Field, const Pair& p) {
         return p.theirs.task[cna::kOutputPixels] == 1 && HasSecondOperand(p.theirs.task);
       }},
      {"padded-rows",
       "The vendor pads an image's rows to whole atoms. Our compiler packs no image of such a "
       "width.",
       {&cna::kRowGranules},
       [](Field, const Pair& p) {
         return p.theirs.task[cna::kPackedEnable] &&
                p.theirs.task[cna::kWidth] % LanesIn(p.theirs.task, cna::kInputPrecision) != 0;
       }},
  };
  return rules;
}

}  // namespace rocket::evidence::rk3588
