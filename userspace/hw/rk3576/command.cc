// SPDX-License-Identifier: MIT
#include "userspace/hw/rk3576/command.h"

#include "userspace/base/bytes.h"

namespace rocket::hw::rk3576 {

std::array<uint64_t, kTrailerWords> Trailer(uint32_t blocks, std::optional<TaskLocation> next) {
  const uint16_t fetcher = pc::kBlock.target;
  const uint32_t amount = next ? pc::kWordPairs.Encode(DivideUp(next->words, 2)) : 0;
  return {next ? Command{fetcher, pc::kTaskAddress.offset, next->address}.word() : 0,
          Command{fetcher, pc::kWordPairs.offset, amount}.word(), Command{kTargetSync, 0, 0}.word(),
          Command{kTargetEnable, kEnableOffset, blocks}.word()};
}

std::array<uint64_t, kTrailerWords> LongEnding() {
  const auto start = [](const Block& block) {
    return Command{block.target, static_cast<uint16_t>(block.base + kEnableOffset),
                   kConvolutionBlocks}
        .word();
  };
  return {start(cna::kBlock), start(core::kBlock), start(dpu::kBlock), start(dpu_rdma::kBlock)};
}

}  // namespace rocket::hw::rk3576
