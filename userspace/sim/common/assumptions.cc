// SPDX-License-Identifier: MIT
#include "userspace/sim/common/assumptions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::sim {
namespace {

const Question& Find(std::string_view name) {
  std::vector<std::string_view> names;
  for (const std::span<const Question> list : {Questions(), Injections()}) {
    for (const Question& question : list) {
      if (question.name == name) return question;
      names.push_back(question.name);
    }
  }
  Fail(ErrorKind::kInput, "the sim has no setting '{}'; it has {}", name, fmt::join(names, ", "));
}

std::string_view Find(const Question& question, std::string_view answer) {
  const auto found = std::find(question.answers.begin(), question.answers.end(), answer);
  if (found != question.answers.end()) return *found;
  Fail(ErrorKind::kInput, "the sim's setting '{}' is one of {}, not '{}'", question.name,
       fmt::join(question.answers, ", "), answer);
}

}  // namespace

std::span<const Question> Questions() {
  static const Question questions[] = {
      {"floor", {"shift-word", "enable-bit", "coefficient-a"}},
      {"rgp-counter", {"wrong", "timeout", "wrong-and-timeout", "no-effect"}},
      {"ow-src", {"wrong-and-timeout", "wrong", "timeout", "no-effect"}},
      {"ow-bit-12", {"timeout", "wrong", "wrong-and-timeout", "no-effect"}},
      {"ow-bit-16", {"timeout", "wrong", "wrong-and-timeout", "no-effect"}},
      {"size-e-2", {"parity", "modulo-32", "either"}},
      {"add", {"two-operands", "one-operand"}},
      {"dilation", {"hangs", "works", "ignored"}},
      {"clamps", {"before-multiplier", "after-multiplier", "ignored"}},
      {"chained-table-load", {"works", "hangs", "stale"}},
      {"shift-ties", {"to-even", "up", "away"}},
      {"output-ties", {"to-even", "up", "away", "offset-first"}},
      {"pool-interrupt", {"raised", "silent"}},
      {"output-shift", {"six-bits", "five-bits"}},
      {"feature-area", {"granted", "capped"}},
      {"row-end-low", {"ignored", "matters"}},
      {"extra-lanes", {"unread", "summed"}},
      {"rounded-stride", {"register", "plane"}},
      {"zero-point-byte", {"plus-128", "minus-128"}},
      {"pointer-bit-0", {"blank", "no-effect"}},
      {"wide-output", {"cleared-by-recovery", "survives-recovery"}},
  };
  return questions;
}

std::span<const Question> Injections() {
  static const Question injections[] = {
      {"blank-after-stall", {"off", "on"}}, {"zero-atoms", {"off", "on"}},
      {"stale-divisor", {"off", "on"}},     {"both-writers", {"off", "on"}},
      {"coherent", {"off", "on"}},          {"short-invalidate", {"off", "on"}},
      {"short-clean", {"off", "on"}},       {"arithmetic", {"vector", "scalar"}},
  };
  return injections;
}

Assumptions::Assumptions(std::string_view settings) {
  while (!settings.empty()) {
    const std::string_view setting = settings.substr(0, settings.find(','));
    settings.remove_prefix(std::min(setting.size() + 1, settings.size()));
    const std::string_view name = setting.substr(0, setting.find('='));
    const Question& question = Find(name);
    chosen_[question.name] =
        Find(question, setting.substr(std::min(name.size() + 1, setting.size())));
  }
}

bool Assumptions::Holds(std::string_view question, std::string_view answer) const {
  const Question& known = Find(question);
  const auto chosen = chosen_.find(known.name);
  return Find(known, answer) == (chosen == chosen_.end() ? known.answers[0] : chosen->second);
}

}  // namespace rocket::sim
