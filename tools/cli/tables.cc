// SPDX-License-Identifier: MIT
// `operators` and `forms`, which print what the compiler knows.
#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/frontends/model.h"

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
  Table table{{"name", "evidence", "what", "stand_in", "selftest"}};
  Json forms = Json::array();
  for (const FormDef& def : AllForms()) {
    table.push_back({def.name, kEvidence[static_cast<int>(def.evidence)], def.what, def.stand_in,
                     def.selftest});
    Json& form = forms.emplace_back();
    for (size_t i = 0; i < table[0].size(); ++i) form[table[0][i]] = table.back()[i];
  }
  options.json ? PrintJson({{"forms", forms}}) : Print(table);
  return kExitDone;
}

}  // namespace rocket::cli
