// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/draft.h"

#include <algorithm>

#include "userspace/passes/calibration/clipping.h"
#include "userspace/passes/calibration/rewrite.h"

namespace rocket::calibration {

Drafter::Drafter(const Graph& graph, const SampleSets& samples, const Progress& progress)
    : graph_(graph),
      seen_(Observe(graph, samples, progress)),
      sets_(FindChannelSets(graph, seen_)) {
  FitRanges(graph, seen_);
  if (sets_.empty()) return;
  const Graph equalised = Equalised(graph, sets_);
  seen_equalised_ = Observe(equalised, samples, progress);
  FitRanges(equalised, seen_equalised_);
}

Draft Drafter::Make(const std::set<TensorId>& in_float) const {
  Draft draft;
  std::vector<ChannelSet> sets = sets_;
  const auto has_range = [&](TensorId id) { return draft.ranges[id].has_value(); };
  const auto unfit = [&](const ChannelSet& set) {
    return !std::ranges::all_of(set.clamped, has_range);
  };
  do {
    draft.seen = seen_;
    for (const ChannelSet& set : sets) {
      for (const TensorId id : set.tensors) draft.seen[id] = seen_equalised_[id];
    }
    draft.ranges = ChooseRanges(graph_, draft.seen, in_float);
  } while (std::erase_if(sets, unfit) > 0);
  draft.graph = Rewrite(Equalised(graph_, sets), draft.seen, draft.ranges);
  return draft;
}

}  // namespace rocket::calibration
