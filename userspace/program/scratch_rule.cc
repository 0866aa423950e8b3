// SPDX-License-Identifier: MIT
#include "userspace/program/scratch_rule.h"

#include <fmt/core.h>

namespace rocket {
namespace {

const char* PlaceOf(const ScratchUse& use, BufferRef at) {
  return use.input.Holds(at, 1)     ? "the operator's input"
         : use.output.Holds(at, 1)  ? "the operator's output"
         : use.scratch.Holds(at, 1) ? "the scratch"
                                    : "memory that is not the operator's";
}

const char* Name(Pass pass) {
  constexpr const char* kNames[] = {"a statistics pass", "a trailing pass", "the last pass"};
  return kNames[static_cast<int>(pass)];
}

}  // namespace

std::string ScratchRule::Check(const std::optional<Task::Role>& role, const Access& access,
                               BufferRef at) {
  if (!role) return CheckOther(access, at);
  if (role->use < 0 || role->use >= std::ssize(program_.scratch_uses))
    return "is of an operator that does not exist";
  const ScratchUse& use = program_.scratch_uses[role->use];
  if (role->use != use_) {
    use_ = role->use;
    scratch_ = output_ = {};
  }
  if (access.writes() && role->pass == Pass::kLast) {
    stale_[at.buffer].Forget(at.offset, access.size);
  } else if (access.writes()) {
    stale_[at.buffer].Mark(at.offset, access.size);
  }
  if (access.writes()) return CheckWrite(role->pass, use, at, access.size);
  if (access.use == Use::kInput) return CheckRead(role->pass, use, at, access.size);
  if (role->pass != Pass::kLast && use.affine.Holds(at, 1)) {
    return fmt::format("takes gamma and beta in {}, and the last applies them again",
                       Name(role->pass));
  }
  return "";
}

std::string ScratchRule::CheckOther(const Access& access, BufferRef at) {
  if (stale_.empty()) return "";
  WrittenBytes& stale = stale_[at.buffer];
  if (access.writes()) stale.Forget(at.offset, access.size);
  // Later groups may be padding, which can hold anything.
  const bool misreads = !access.writes() && access.offset == 0 && !stale.FirstGap(at.offset, 1);
  return misreads ? "reads the scratch of an earlier operator" : "";
}

std::string ScratchRule::CheckWrite(Pass pass, const ScratchUse& use, BufferRef at, int64_t size) {
  const bool last = pass == Pass::kLast;
  if (!(last ? use.output : use.scratch).Holds(at, size)) {
    return fmt::format("sends {} to {}", Name(pass), PlaceOf(use, at));
  }
  if (last && output_.AnyWritten(at.offset, size)) return "writes the output twice";
  (last ? output_ : scratch_).Mark(at.offset, size);
  return "";
}

std::string ScratchRule::CheckRead(Pass pass, const ScratchUse& use, BufferRef at, int64_t size) {
  if (pass == Pass::kStatistics && use.input.Holds(at, size)) return "";
  if (!use.scratch.Holds(at, size))
    return fmt::format("has {} read {}", Name(pass), PlaceOf(use, at));
  const std::optional<int64_t> gap = scratch_.FirstGap(at.offset, size);
  // The vendor's passes count on scratch that was zeroed.
  if (!gap || program_.foreign) return "";
  return fmt::format("reads byte {} of the scratch, which no pass has written",
                     *gap - use.scratch.start.offset);
}

}  // namespace rocket
