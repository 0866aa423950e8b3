// SPDX-License-Identifier: MIT
// `operators` and `forms`, which print what the compiler knows.
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/frontends/model.h"
#include "userspace/runtime/verdicts.h"

namespace rocket::cli {

int Operators(const Options& options) {
  if (options.json) {
    PrintJson({{"tflite", TfliteOperators()}, {"onnx", OnnxOperators()}});
    return kExitDone;
  }
  Table table;
  for (const std::string& name : TfliteOperators()) table.push_back({"tflite", name});
  for (const std::string& name : OnnxOperators()) table.push_back({"onnx", name});
  Print(table);
  return kExitDone;
}

int Forms(const Options& options) {
  constexpr const char* kEvidence[] = {"board", "vendor", "inferred", "guess"};
  const auto device = OpenChosenDevice(options);
  const Cache cache;
  if (options.forget) {
    const Cache::Lock lock(cache);
    Verdicts verdicts(cache, device->info());
    verdicts.Forget();
    if (!verdicts.Save()) Fail(ErrorKind::kInput, "the cache folder cannot be written");
  }
  const Verdicts verdicts(cache, device->info());
  Table table{{"name", "evidence", "verdict", "what", "stand_in", "selftest"}};
  Json forms = Json::array();
  const hw::Chip& chip = *device->info().chip;
  for (const FormDef& def : FormsOf(chip)) {
    const char* const verdict = verdicts.failed().Has(def.form)   ? "failed"
                                : verdicts.passed().Has(def.form) ? "passed"
                                                                  : "untried";
    const FormEvidence evidence = EvidenceOf(chip, def.form);
    const std::string option = evidence == FormEvidence::kGuess ? "--probe " : "";
    table.push_back({def.name, kEvidence[static_cast<int>(evidence)], verdict, def.what,
                     def.stand_in, option + def.selftest});
    Json& form = forms.emplace_back();
    for (size_t i = 0; i < table[0].size(); ++i) form[table[0][i]] = table.back()[i];
    if (verdicts.failed().Has(def.form)) form["reason"] = verdicts.reasons().at(def.name);
  }
  if (options.json) {
    PrintJson({{"device", device->info().name}, {"forms", forms}});
    return kExitDone;
  }
  Print(table);
  for (const auto& [name, reason] : verdicts.reasons())
    fmt::print("{} failed: {}\n", Printable(name), Printable(reason));
  return kExitDone;
}

}  // namespace rocket::cli
