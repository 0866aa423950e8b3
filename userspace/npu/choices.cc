// SPDX-License-Identifier: MIT
#include "userspace/npu/choices.h"

#include <algorithm>
#include <array>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

constexpr const char* kPlainVariable = "ROCKET_PLAIN";

struct Flag {
  const char* name;
  std::array<const char*, 3> values;  // They are in the order of the enumerators.
};

constexpr Flag kChannelFlag{"--channel-form", {"padded", "true-count", "cheapest"}};
constexpr Flag kOutputFlag{"--output-form", {"equal-shifts", "floor-with-lift", "floor"}};
constexpr Flag kNormFlag{"--norm", {"auto", "host", "npu"}};
constexpr Flag kCoresFlag{"--cores", {"one", "frames", "layers"}};

std::string Spell(const Flag& flag, auto value) {
  return fmt::format("{} {}", flag.name, flag.values.at(static_cast<size_t>(value)));
}

}  // namespace

Choices ChoicesOf(const CompileOptions& options) {
  Choices choices{Spell(kChannelFlag, options.channel_form),
                  Spell(kOutputFlag, options.output_form), Spell(kNormFlag, options.norm_form),
                  Spell(kCoresFlag, options.cores)};
  if (!options.half_products) choices.emplace_back("--no-fp16");
  if (CompileOptions(options).KeepPlain() == options) choices.emplace_back("--plain");
  if (!options.target.Allows(Form::kChainedTable)) choices.emplace_back("--unchained-tables");
  return choices;
}

CompileOptions WithChoices(CompileOptions options, const Choices& choices) {
  const auto has = [&](const std::string& choice) {
    return std::ranges::count(choices, choice) > 0;
  };
  const auto adopt = [&]<typename Enum>(const Flag& flag, Enum& value) {
    for (size_t i = 0; i < flag.values.size(); ++i) {
      if (has(Spell(flag, i))) value = static_cast<Enum>(i);
    }
  };
  adopt(kChannelFlag, options.channel_form);
  adopt(kOutputFlag, options.output_form);
  adopt(kNormFlag, options.norm_form);
  adopt(kCoresFlag, options.cores);
  options.half_products = !has("--no-fp16");
  if (has("--unchained-tables")) options.Forbid({Form::kChainedTable});
  return has("--plain") ? options.KeepPlain() : options;
}

CompileOptions WithEnvironment(CompileOptions options) {
  return EnvironmentFlag(kPlainVariable) ? options.KeepPlain() : options;
}

void RequireChoices(const Program& program, const Choices& asked) {
  for (const std::string& choice : asked) {
    if (std::ranges::count(program.choices, choice) > 0) continue;
    if (program.foreign && choice == Spell(kCoresFlag, program.cores)) continue;
    Require(!program.foreign, "{} cannot apply to the tasks of Rockchip's compiler", choice);
    Require(!program.choices.empty(),
            "{} cannot apply: it is compiled already, and does not say how", choice);
    Fail(ErrorKind::kInput,
         "{} cannot apply: it is compiled already, without that; compile its model again", choice);
  }
}

void RequireEnvironment(const Program& program) {
  if (!EnvironmentFlag(kPlainVariable)) return;
  WithContext(fmt::format("{} is set", kPlainVariable),
              [&] { RequireChoices(program, {"--plain"}); });
}

}  // namespace rocket
