// SPDX-License-Identifier: MIT
// How a loaded Model checks its fp16 work against float32, and widens the layers that spoil it.
#include <algorithm>

#include "userspace/base/digest.h"
#include "userspace/npu/half_regions.h"
#include "userspace/runtime/float_reference.h"
#include "userspace/runtime/session.h"

namespace rocket {
namespace {

// If so many searches have not found all that spoils a run, nothing stays in fp16.
constexpr int kMaxSearches = 4;

std::set<std::string> NamesInHalves(const Program& program) {
  std::set<std::string> names;
  for (const Placement& placement : program.placements) {
    if (placement.half) names.insert(program.tensors[placement.output].name);
  }
  return names;
}

}  // namespace

std::shared_ptr<const LoadedProgram> Model::Current(
    const std::shared_ptr<const LoadedProgram>& loaded) const {
  if (auto current = precision_.Current(loaded)) return current;
  const std::lock_guard lock(compiling_);
  if (auto current = precision_.Current(loaded)) return current;
  Program program = CheckedFrom(SourceGraph(loaded->program()));
  program.normalization = loaded->program().normalization;
  auto revised = std::make_shared<LoadedProgram>(*device_, std::move(program),
                                                 LoadedProgram::HostCopy::kDrop, &constants_);
  precision_.Replace(loaded, revised);
  return revised;
}

bool Model::ConfirmRoundings(std::span<Session* const> stages) const {
  const auto uses_halves = [](const Session* stage) { return !stage->program().source.empty(); };
  const auto rounds = [](const Step& step) {
    const auto* cpu = std::get_if<CpuStep>(&step);
    return cpu != nullptr && npu::RoundsToWhole(cpu->op);
  };
  const auto first = std::ranges::find_if(stages, uses_halves);
  for (auto later = stages.end(); later - first > 1;) {
    if (std::ranges::none_of((*--later)->program().steps, rounds)) continue;
    for (const Session* earlier : std::span(first, later))
      precision_.Widen(NamesInHalves(earlier->program()));
    return false;
  }
  return true;
}

bool Model::ConfirmPrecision(Session& session, std::span<const ByteView> inputs,
                             int failures) const {
  const Program& program = session.program();
  Digest digest;
  for (const ByteView input : inputs) digest.Add(input);
  if (!session.overflowed() && precision_.JustAccepted(session, digest.Text())) return true;
  FloatReference reference(program);
  FloatReference::Values actual = reference.Wanted();
  session.Read(inputs, actual);
  const double error = reference.Compare(inputs, std::move(actual));
  std::set<std::string> names = reference.WithoutHeadroom();
  if (names.empty() && error <= kMaxFloatError && !session.overflowed()) {
    precision_.Accept(session, digest.Text(), error > kMaxFloatError / 3);
    return true;
  }
  if (failures >= kMaxSearches) {
    names = NamesInHalves(program);
  } else if (names.empty()) {
    CompileOptions options = options_;
    options.wide = {program.wide.begin(), program.wide.end()};
    // A network that has failed once is fragile, so this aims well below the limit.
    names = reference.MostHarmful(options, error, 0.6 * kMaxFloatError / (1 + failures));
  }
  precision_.Widen(names);
  return false;
}

}  // namespace rocket
