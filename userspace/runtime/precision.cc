// SPDX-License-Identifier: MIT
#include "userspace/runtime/precision.h"

#include <algorithm>
#include <cmath>

#include "userspace/runtime/session.h"

namespace rocket {
namespace {

// A run that was compared vouches for values so many powers of two larger or smaller.
constexpr int kOctaves = 2;

int OctaveOf(const cpu::ValueRange& range) {
  const float spread = range.most - range.least;
  return spread > 0 ? std::clamp(std::ilogb(spread), -28, 28) + 32 : 0;
}

}  // namespace

bool PrecisionRecord::Doubts(const Session& session) const {
  const Program& program = session.program();
  if (program.source.empty()) return false;
  if (session.overflowed()) return true;
  const std::lock_guard lock(mutex_);
  if (probation_ > 0) return true;
  // A network may pack no floats, if its fp16 layers lie between eight-bit ones.
  return !seen_.contains("") || std::ranges::any_of(session.packed(), [&](const auto& packed) {
    const auto found = seen_.find(program.tensors[packed.source].name);
    return found == seen_.end() || !found->second.spreads[OctaveOf(packed.range)] ||
           packed.range.peak() > found->second.peak * (1 << kOctaves);
  });
}

bool PrecisionRecord::JustAccepted(const Session& session, const std::string& inputs) const {
  const std::lock_guard lock(mutex_);
  return accepted_.first == &session.program() && accepted_.second == inputs;
}

void PrecisionRecord::Accept(const Session& session, const std::string& inputs, bool narrowly) {
  const std::lock_guard lock(mutex_);
  accepted_ = {&session.program(), inputs};
  if (probation_ > 0) --*probation_;
  if (narrowly && !probation_) probation_ = kProbation;
  seen_.try_emplace("");
  for (const auto& [source, range] : session.packed()) {
    Seen& seen = seen_[session.program().tensors[source].name];
    seen.peak = std::max(seen.peak, range.peak());
    const int octave = OctaveOf(range);
    for (int i = std::max(octave - kOctaves, 0); i <= octave + kOctaves; ++i)
      seen.spreads[i] = true;
  }
}

std::set<std::string> PrecisionRecord::wide() const {
  const std::lock_guard lock(mutex_);
  return wide_;
}

void PrecisionRecord::Widen(const std::set<std::string>& names) {
  const std::lock_guard lock(mutex_);
  wide_.insert(names.begin(), names.end());
  probation_.reset();
  accepted_ = {};
}

PrecisionRecord::Loaded PrecisionRecord::Current(const Loaded& original) const {
  if (original->program().source.empty()) return original;
  const std::lock_guard lock(mutex_);
  const auto found = revised_.find(original);
  const Loaded& latest = found == revised_.end() ? original : found->second;
  // Names are only ever added, so their count tells whether a Program has them all.
  const Program& program = latest->program();
  return program.source.empty() || program.wide.size() == wide_.size() ? latest : nullptr;
}

void PrecisionRecord::Replace(const Loaded& original, Loaded revised) {
  const std::lock_guard lock(mutex_);
  std::erase_if(revised_, [](const auto& entry) { return entry.first.expired(); });
  revised_[original] = std::move(revised);
}

}  // namespace rocket
