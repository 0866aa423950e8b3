// SPDX-License-Identifier: MIT
// Command words, and the trailer that ends a task.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "userspace/hw/registers.h"

namespace rocket::hw {

// Targets that are not a block.
inline constexpr uint16_t kTargetNothing = 0x0000;
inline constexpr uint16_t kTargetSync = 0x0041;
inline constexpr uint16_t kTargetEnable = 0x0081;
// Some matmul tasks repeat their window of the convolution buffer to this unnamed one.
inline constexpr uint16_t kTargetWindowCopy = 0x0401;
inline constexpr std::array<uint16_t, 5> kWindowCopyOffsets = {0x2810, 0x2814, 0x2818, 0x281c,
                                                               0x2820};

// Each block has an enable register here, as does the PC.
inline constexpr uint16_t kEnableOffset = 0x008;

// The blocks that a kind of task enables.
inline constexpr uint32_t kConvolutionBlocks = cna::kBlock.enable_mask | core::kBlock.enable_mask |
                                               dpu::kBlock.enable_mask |
                                               dpu_rdma::kBlock.enable_mask;
inline constexpr uint32_t kMatmulBlocks = kConvolutionBlocks & ~dpu_rdma::kBlock.enable_mask;
inline constexpr uint32_t kDpuBlocks = dpu::kBlock.enable_mask | dpu_rdma::kBlock.enable_mask;
inline constexpr uint32_t kPoolingBlocks = ppu::kBlock.enable_mask | ppu_rdma::kBlock.enable_mask;

inline constexpr size_t kTaskAlignment = 16;
inline constexpr size_t kTrailerWords = 4;
inline constexpr size_t kMaxTaskWords = 2 * (size_t{pc::kWordPairs.mask()} + 1);
inline constexpr size_t kMaxChainTasks = pc::kTaskCount.mask();

struct Command {
  uint16_t target;
  uint16_t offset;
  uint32_t value;

  static constexpr Command FromWord(uint64_t word) {
    return {static_cast<uint16_t>(word >> 48), static_cast<uint16_t>(word),
            static_cast<uint32_t>(word >> 16)};
  }
  constexpr uint64_t word() const {
    return uint64_t{target} << 48 | uint64_t{value} << 16 | offset;
  }
};

// The register that `command` writes. Null if the database has none at its target and offset.
const Register* RegisterOf(Command command);

// The blocks that `command` starts: any by the trailer's last word, or one by its own register.
uint32_t BlocksEnabledBy(Command command);

// Where a task lies in the NPU's address space. `words` includes the trailer.
struct TaskLocation {
  uint32_t address;
  uint32_t words;
};

// The last words of a task: they start `blocks` and, in a chain, link to the next task.
std::array<uint64_t, kTrailerWords> Trailer(uint32_t blocks, std::optional<TaskLocation> next);

// The ending with which int4 tasks have run on a board. It starts a convolution's blocks one by
// one, and cannot link.
std::array<uint64_t, kTrailerWords> LongEnding();

}  // namespace rocket::hw
