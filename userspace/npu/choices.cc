// SPDX-License-Identifier: MIT
#include "userspace/npu/choices.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

constexpr const char* kPlainVariable = "ROCKET_PLAIN";

// `values` are in the order of the enumerators.
template <typename Enum>
std::string Spell(const char* flag, Enum value, const std::vector<const char*>& values) {
  return fmt::format("{} {}", flag, values.at(static_cast<size_t>(value)));
}

}  // namespace

Choices ChoicesOf(const CompileOptions& options) {
  Choices choices{
      Spell("--channel-form", options.channel_form, {"padded", "true-count", "cheapest"}),
      Spell("--output-form", options.output_form, {"equal-shifts", "floor-with-lift", "floor"}),
      Spell("--norm", options.norm_form, {"auto", "host", "npu"}),
      Spell("--cores", options.cores, {"one", "frames", "layers"})};
  if (!options.half_products) choices.emplace_back("--no-fp16");
  if (CompileOptions(options).KeepPlain() == options) choices.emplace_back("--plain");
  if (!options.target.Allows(Form::kChainedTable)) choices.emplace_back("--unchained-tables");
  return choices;
}

CompileOptions WithEnvironment(CompileOptions options) {
  return EnvironmentFlag(kPlainVariable) ? options.KeepPlain() : options;
}

void RequireChoices(const Program& program, const Choices& asked) {
  for (const std::string& choice : asked) {
    Require(!program.foreign, "{} cannot apply to the tasks of Rockchip's compiler", choice);
    Require(!program.choices.empty(),
            "{} cannot apply: it is compiled already, and does not say how", choice);
    Require(std::ranges::count(program.choices, choice) > 0,
            "{} cannot apply: it is compiled already, without that; compile its model again",
            choice);
  }
}

void RequireEnvironment(const Program& program) {
  if (!EnvironmentFlag(kPlainVariable)) return;
  WithContext(fmt::format("{} is set", kPlainVariable),
              [&] { RequireChoices(program, {"--plain"}); });
}

}  // namespace rocket
