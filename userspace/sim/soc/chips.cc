// SPDX-License-Identifier: MIT
// The list of the SoCs that the test machine can be built around.
#include "userspace/sim/soc/rk3576/platform.h"

namespace rocket::soc {

std::unique_ptr<Soc> MakeSoc(Host& host, std::string_view settings) {
  return std::make_unique<rk3576::Platform>(host, rk3576::Settings(settings));
}

}  // namespace rocket::soc
