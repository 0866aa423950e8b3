// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/settings.h"

#include "userspace/base/text.h"
#include "userspace/device/open.h"

namespace rocket::ort {

Settings::Settings(const Host& host, const SessionOptions* options)
    : device(OpenDevice("")), verbose(EnvironmentFlag("ROCKET_VERBOSE")) {
  constexpr std::string_view kPrefix = "ep.rocketexecutionprovider.";
  for (const auto& [entry, value] : host.EntriesOf(options)) {
    if (entry == "ep.context_enable") writes_contexts = value == "1";
    inert |= entry == kInertEntry;
    if (!entry.starts_with(kPrefix)) continue;
    const std::string key = entry.substr(kPrefix.size());
    if (key == "core") {
      core = device.Get().CoreNamed(value);
    } else if (key == "fp16") {
      fp16 = IsOn(value);
    } else if (key == "verbose") {
      verbose = IsOn(value);
    } else {
      Require(key == "claim", "there is no option '{}'; there are claim, core, fp16 and verbose",
              Printable(key));
      Require(value == "all" || value == "auto", "claim is auto or all, not '{}'",
              Printable(value));
      claims_all = value == "all";
    }
  }
}

}  // namespace rocket::ort
