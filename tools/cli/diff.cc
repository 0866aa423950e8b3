// SPDX-License-Identifier: MIT
#include <fmt/format.h>

#include <map>
#include <set>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/text.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/lab/evidence/verdict.h"
#include "userspace/runtime/model.h"

namespace rocket::cli {
namespace {

using evidence::Difference;
using evidence::PartComparison;
using evidence::Verdict;

Json DifferenceJson(const Difference& one, const char* left, const char* right) {
  return {{"task", one.task},
          {"field", one.field != nullptr ? one.field->name : one.what},
          {left, one.left},
          {right, one.right}};
}

int DiffStreams(const Options& options) {
  const evidence::StreamOptions how{OptionsFor(*OpenDeviceToCompileFor(options), options.compile),
                                    options.plan};
  const Program a = evidence::LoadStream(options.stream, how);
  const Program b = evidence::LoadStream(options.other_stream, how);
  // One of the two may be a record, which the other is compiled to match.
  if (a.choices != ChoicesOf(options.compile))
    WithContext(options.other_stream, [&] { RequireChoices(b, options.choices); });
  const std::vector<Difference> found = evidence::Differences(a, b);
  Json list = Json::array();
  for (const Difference& one : found) {
    list.push_back(DifferenceJson(one, "a", "b"));
    if (options.json) continue;
    fmt::print("task {}: {}: {} -> {}\n", one.task, one.what, one.left, one.right);
  }
  options.json ? PrintJson({{"equal", found.empty()}, {"differences", list}})
               : fmt::print("{} difference(s)\n", found.size());
  return found.empty() ? kExitDone : kExitFailed;
}

// Sums up the comparisons of one case's parts.
struct Outcome {
  explicit Outcome(const std::string& where) : path(where), parts(evidence::CompareCase(where)) {
    for (const PartComparison& part : parts) {
      verdict = std::max(verdict, part.verdict());
      if (!part.unsupported.empty()) reasons.insert(Printable(part.unsupported));
      for (const PartComparison::Entry& entry : part.entries) {
        if (entry.rule != nullptr) rules.insert(entry.rule);
      }
    }
  }

  std::string Line() const {
    std::vector<std::string> details(reasons.begin(), reasons.end());
    for (const evidence::Rule* rule : rules) {
      if (verdict == Verdict::kExplained) details.emplace_back(rule->name);
    }
    return fmt::format("{} {}{}{}", Name(verdict), Printable(path), details.empty() ? "" : ": ",
                       Join(details, ", "));
  }

  std::string path;
  std::vector<PartComparison> parts;
  Verdict verdict = Verdict::kEqual;
  std::set<const evidence::Rule*> rules;
  std::set<std::string> reasons;
};

Json OutcomeJson(const Outcome& outcome) {
  Json parts = Json::array();
  for (const PartComparison& part : outcome.parts) {
    Json differences = Json::array();
    for (const auto& [difference, rule] : part.entries) {
      differences.push_back(DifferenceJson(difference, "ours", "theirs"));
      differences.back()["rule"] = rule != nullptr ? Json(rule->name) : Json();
    }
    parts.push_back({{"operator", Printable(part.name)},
                     {"verdict", Name(part.verdict())},
                     {"unsupported", Printable(part.unsupported)},
                     {"fields", part.fields},
                     {"constants", part.constants},
                     {"differences", differences}});
  }
  return {{"case", Printable(outcome.path)}, {"verdict", Name(outcome.verdict)}, {"parts", parts}};
}

void PrintEntries(const PartComparison& part, bool explained_too) {
  for (const auto& [one, rule] : part.entries) {
    if (rule != nullptr && !explained_too) continue;
    fmt::print("  task {}: {}: ours {}, theirs {} [{}]\n", one.task, one.what, one.left, one.right,
               rule != nullptr ? rule->name : "UNEXPLAINED");
  }
}

int DiffCase(const Options& options) {
  const Outcome outcome(options.stream);
  if (options.json) {
    PrintJson(OutcomeJson(outcome));
  } else {
    for (const PartComparison& part : outcome.parts) {
      fmt::print("{}: {}\n", Printable(part.name),
                 part.unsupported.empty()
                     ? fmt::format("{} fields and {} constants compared, {} difference(s)",
                                   part.fields, part.constants, part.entries.size())
                     : Printable(part.unsupported));
      PrintEntries(part, true);
    }
    for (const auto* rule : outcome.rules) fmt::print("{}: {}\n", rule->name, rule->reason);
    fmt::print("{}\n", outcome.Line());
  }
  if (outcome.verdict == Verdict::kUnsupported) return kExitBadInput;
  return outcome.verdict == Verdict::kUnexplained ? kExitFailed : kExitDone;
}

int DiffCases(const Options& options, const std::vector<std::string>& paths) {
  Json cases = Json::array();
  std::map<std::string, int> verdicts{
      {"equal", 0}, {"explained", 0}, {"unsupported", 0}, {"unexplained", 0}};
  std::map<std::string, int> rules;
  for (const std::string& path : paths) {
    const Outcome outcome(path);
    ++verdicts[Name(outcome.verdict)];
    for (const evidence::Rule* rule : outcome.rules) {
      if (outcome.verdict == Verdict::kExplained) ++rules[rule->name];
    }
    cases.push_back(OutcomeJson(outcome));
    if (options.json) continue;
    fmt::print("{}\n", outcome.Line());
    for (const PartComparison& part : outcome.parts) PrintEntries(part, false);
  }
  if (options.json) {
    PrintJson({{"verdicts", verdicts}, {"rules", rules}, {"cases", cases}});
  } else {
    Table totals;
    for (const auto& [name, count] : verdicts) totals.push_back({name, std::to_string(count)});
    for (const auto& [name, count] : rules) totals.push_back({"by " + name, std::to_string(count)});
    fmt::print("\n");
    Print(totals);
  }
  return verdicts["unexplained"] == 0 ? kExitDone : kExitFailed;
}

}  // namespace

int Diff(const Options& options) {
  if (!options.other_stream.empty()) return DiffStreams(options);
  Require(options.choices.empty(), "{} cannot apply: a case says itself how it is compiled",
          Join(options.choices, " "));
  const std::vector<std::string> cases = evidence::FindCases(options.stream);
  return cases.empty() ? DiffCase(options) : DiffCases(options, cases);
}

}  // namespace rocket::cli
