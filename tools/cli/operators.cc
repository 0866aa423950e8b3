// SPDX-License-Identifier: MIT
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

}  // namespace rocket::cli
