// SPDX-License-Identifier: MIT
#include "userspace/sim/common/assumptions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::sim {
namespace {

const Question& Find(std::span<const Question> questions, std::string_view name) {
  std::vector<std::string_view> names{"broken", "driver=mainline"};
  for (const std::span<const Question> list : {questions, Injections()}) {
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

std::span<const Question> Injections() {
  static const Question injections[] = {
      {"blank-after-stall", {"off", "on"}}, {"zero-atoms", {"off", "on"}},
      {"stale-divisor", {"off", "on"}},     {"both-writers", {"off", "on"}},
      {"coherent", {"off", "on"}},          {"short-invalidate", {"off", "on"}},
      {"short-clean", {"off", "on"}},       {"arithmetic", {"vector", "scalar"}},
  };
  return injections;
}

Assumptions::Assumptions(std::span<const Question> questions, std::string_view settings)
    : questions_(questions) {
  while (!settings.empty()) {
    const std::string_view setting = settings.substr(0, settings.find(','));
    settings.remove_prefix(std::min(setting.size() + 1, settings.size()));
    const std::string_view name = setting.substr(0, setting.find('='));
    const std::string_view value = setting.substr(std::min(name.size() + 1, setting.size()));
    if (name == "broken") {
      breakages_.push_back(Breakage::Parse(value));
    } else {
      const Question& question = Find(questions_, name);
      chosen_[question.name] = Find(question, value);
    }
  }
}

bool Assumptions::Holds(std::string_view question, std::string_view answer) const {
  const Question& known = Find(questions_, question);
  const auto chosen = chosen_.find(known.name);
  return Find(known, answer) == (chosen == chosen_.end() ? known.answers[0] : chosen->second);
}

}  // namespace rocket::sim
