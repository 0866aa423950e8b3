// SPDX-License-Identifier: MIT
// The lists of chips and of SoCs.
#include <algorithm>
#include <cctype>

#include "userspace/base/error.h"
#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/chip.h"
#include "userspace/hw/rk3588/chip.h"
#include "userspace/hw/soc.h"

namespace rocket::hw {
namespace {

constexpr const Chip* kChips[] = {&rk3576::kChip, &rk3588::kChip};

constexpr std::string_view kRk3576Clocks[] = {"rk3576-npu-opp", "rk3576-npu-opp-594",
                                              "rk3576-npu-opp-786"};
constexpr std::string_view kRk3588Clocks[] = {"rk3588-npu-opp"};

constexpr Soc kSocs[] = {{.name = "RK3576",
                          .compatible_prefix = "rockchip,rk3576-",
                          .hw_version = 2,
                          .shares_buffer = true,
                          .counts_tasks = true,
                          // This is RK3576_PD_NPU, which holds the NPU's other power domains.
                          .settling_domain = "power-domain@0",
                          .adding_overlay = "rk3576-npu",
                          .enabling_overlay = "rk3576-npu-enable",
                          .clock_overlays = kRk3576Clocks},
                         {.name = "RK3588",
                          .compatible_prefix = "rockchip,rk3588-",
                          .hw_version = 1,
                          .in_mainline = true,
                          .enabling_overlay = "rk3588-npu-enable",
                          .clock_overlays = kRk3588Clocks}};

}  // namespace

const Chip* FindChip(std::string_view name) {
  const auto upper = [](unsigned char letter) { return std::toupper(letter); };
  for (const Chip* chip : kChips) {
    if (std::ranges::equal(name, std::string_view(chip->name), {}, upper)) return chip;
  }
  return nullptr;
}

std::span<const Chip* const> Chips() { return kChips; }

const Chip& DefaultChip() { return *kChips[0]; }

std::span<const Soc> Socs() { return kSocs; }

const Soc& SocNamed(std::string_view name) {
  const Soc* const soc = std::ranges::find(kSocs, name, &Soc::name);
  if (soc == std::end(kSocs)) Fail(ErrorKind::kUnsupported, "the SoC '{}' is not known", name);
  return *soc;
}

}  // namespace rocket::hw
