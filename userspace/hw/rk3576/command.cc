// SPDX-License-Identifier: MIT
#include "userspace/hw/rk3576/command.h"

namespace rocket::hw::rk3576 {

std::array<uint64_t, kTrailerWords> LongEnding() {
  const auto start = [](const Block& block) {
    return Command{block.target, static_cast<uint16_t>(block.base + kEnableOffset),
                   kConvolutionBlocks}
        .word();
  };
  return {start(cna::kBlock), start(core::kBlock), start(dpu::kBlock), start(dpu_rdma::kBlock)};
}

}  // namespace rocket::hw::rk3576
