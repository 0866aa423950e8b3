// SPDX-License-Identifier: MIT
#include "userspace/npu/choices.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

// A variable of the environment that turns some Forms off.
struct Switch {
  const char* variable;
  const char* choice;
  void (*apply)(CompileOptions&);
};

constexpr Switch kSwitches[] = {
    {"ROCKET_PLAIN", "--plain", [](CompileOptions& options) { options.KeepPlain(); }},
    {"ROCKET_UNCHAINED_TABLES", "--unchained-tables",
     [](CompileOptions& options) { options.Forbid({Form::kChainedTable}); }},
    {"ROCKET_NO_DPU_ARITHMETIC", "ROCKET_NO_DPU_ARITHMETIC=1", [](CompileOptions& options) {
       options.Forbid({Form::kDpuArithmetic, Form::kLeakyRelu, Form::kFusedTable, Form::kFusedAdd});
     }}};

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
  for (const Switch& one : kSwitches) {
    CompileOptions switched = options;
    one.apply(switched);
    if (switched == options) choices.emplace_back(one.choice);
  }
  return choices;
}

CompileOptions WithEnvironment(CompileOptions options) {
  for (const Switch& one : kSwitches) {
    if (EnvironmentFlag(one.variable)) one.apply(options);
  }
  return options;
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
  for (const Switch& one : kSwitches) {
    if (!EnvironmentFlag(one.variable)) continue;
    WithContext(fmt::format("{} is set", one.variable),
                [&] { RequireChoices(program, {one.choice}); });
  }
}

}  // namespace rocket
