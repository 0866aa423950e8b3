// SPDX-License-Identifier: MIT
#include "userspace/sim/core.h"

#include "userspace/sim/cna.h"
#include "userspace/sim/dpu.h"
#include "userspace/sim/ppu.h"
#include "userspace/sim/stall.h"

namespace rocket::sim {
namespace {

namespace pc = hw::pc;

// The block whose enable register `command` writes, if it does.
const hw::Block* BlockEnabledBy(hw::Command command) {
  for (const hw::Register& reg : hw::AllRegisters()) {
    const hw::Block* block = reg.block;
    if (block->enable_mask && block->target == command.target &&
        block->base + hw::kEnableOffset == command.offset) {
      return block;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<uint32_t> Core::ReadRegister(uint32_t offset) const {
  switch (offset) {
    case pc::kVersion.offset:
      return pc::kVersion.usual;
    case pc::kVersionNumber.offset:
      return pc::kVersionNumber.usual;
    case pc::kStart.offset:
      return 0;
    case pc::kEnabledEvents.offset:
      return state_.enabled_events;
    case pc::kPendingEvents.offset:
      return state_.events & state_.enabled_events;
    case pc::kDpuDone.offset:
      return state_.events;
    case pc::kTasksStarted.offset:
      if (state_.task_count == 0) return 0;
      return pc::kTasksStarted.Encode(state_.started % state_.task_count) |
             pc::kTasksFinished.Encode(state_.finished % state_.task_count);
    default:
      return std::nullopt;
  }
}

bool Core::WriteRegister(uint32_t offset, uint32_t value) {
  switch (offset) {
    case pc::kStart.offset:
      if (!pc::kStart.Decode(value)) return true;
      if (state_.phase != Phase::kIdle) return false;
      state_.task_count = pc::kTaskCount.Decode(state_.task_con);
      state_.started = state_.finished = 0;
      state_.phase = Phase::kFetch;
      return true;
    case pc::kTaskAddress.offset:
      state_.task_address = value;
      return true;
    case pc::kWordPairs.offset:
      state_.amounts = value;
      return true;
    case pc::kEnabledEvents.offset:
      state_.enabled_events = value & pc::kEnabledEvents.mask();
      return true;
    case pc::kClearedEvents.offset:
      state_.events &= ~value;
      return true;
    case pc::kTaskCount.offset:
      state_.task_con = value;
      return true;
    case pc::kTaskDmaBase.offset:
      return value == pc::kTaskDmaBase.usual;
    case hw::cna::kPointer.offset:
    case hw::core::kPointer.offset:
      // Drivers put the core's number in the top bits.
      return (value & 0x0fffffff) == hw::cna::kPointer.usual;
    default:
      return false;
  }
}

void Core::Step() {
  try {
    if (state_.phase == Phase::kFetch) {
      FetchTask();
    } else if (state_.phase == Phase::kCompute) {
      ComputeTask();
    }
  } catch (const Stalled& stalled) {
    state_.phase = Phase::kStalled;
    state_.stall_reason = fmt::format("task {}: {}", state_.finished, stalled.what());
  }
}

void Core::FetchTask() {
  ExpectThat(state_.task_count > 0, pc::kTaskCount, "is 0");
  ExpectThat(pc::kTaskControl.Decode(state_.task_con) == *pc::kTaskControl.usual, pc::kTaskControl,
             "is not 7; is this the RK3588's layout?");
  ExpectThat(state_.task_address.has_value(), pc::kTaskAddress,
             "was not written: the task before has no link to this one");
  const uint32_t address = *state_.task_address;
  ExpectThat(address % hw::kTaskAlignment == 0, pc::kTaskAddress, "is not a multiple of 16");

  // In a chain, a task's block events last only until the next task starts.
  if (state_.started++ > 0) state_.events &= pc::kTaskIssued.mask();
  const Bytes words = Fetch(bus_, "commands", address, pc::kWordPairs.Decode(state_.amounts) * 16);
  state_.task_address.reset();
  state_.blocks = 0;
  state_.registers = {};
  for (size_t at = 0; at < words.size(); at += 8) {
    Apply(hw::Command::FromWord(Load<uint64_t>(words, at)));
  }
  state_.events |= pc::kTaskIssued.Encode(2 >> state_.group);
  state_.phase = Phase::kCompute;
}

void Core::Apply(hw::Command command) {
  if (command.word() == 0 || command.word() == hw::Command{hw::kTargetSync, 0, 0}.word()) return;
  if (command.target == hw::kTargetEnable && command.offset == hw::kEnableOffset) {
    state_.blocks |= command.value;
    return;
  }
  const hw::Register* reg = hw::FindRegister(command.offset);
  if (reg == nullptr || reg->block->target != command.target) {
    const hw::Block* block = BlockEnabledBy(command);
    if (block == nullptr) Stall("command word {:#018x} writes no known register", command.word());
    state_.blocks |= command.value & block->enable_mask;
  } else if (reg->block->enable_mask != 0) {
    if (state_.blocks & reg->block->enable_mask) {
      Stall("{} is written after its block was enabled", reg->name);
    }
    state_.registers.Write(command.offset, command.value);
  } else if (command.offset == pc::kTaskAddress.offset || command.offset == pc::kWordPairs.offset) {
    WriteRegister(command.offset, command.value);
  } else {
    Stall("a command word writes {}, with unknown effect", reg->name);
  }
}

void Core::ComputeTask() {
  TaskRegisters& regs = state_.registers;
  state_.events |= pc::kTaskIssued.mask();
  if (state_.blocks == hw::kConvolutionBlocks) {
    const Cna cna(regs);
    const Dpu dpu(regs, cna.shape());
    regs.ExpectTheRestUsual(state_.blocks);
    const Sums sums = cna.Run(bus_);
    for (const hw::Field* event :
         {&pc::kFeatureDone, &pc::kWeightDone, &pc::kSequencerDone, &pc::kCoreDone}) {
      Raise(*event);
    }
    dpu.Run(bus_, sums);
    Raise(pc::kDpuDone);
  } else if (state_.blocks == hw::kPoolingBlocks) {
    const Ppu ppu(regs);
    regs.ExpectTheRestUsual(state_.blocks);
    ppu.Run(bus_);
    Raise(pc::kPpuDone);
  } else {
    Stall("the enable mask is {:#x}; the model knows {:#x} (convolution) and {:#x} (pooling)",
          state_.blocks, hw::kConvolutionBlocks, hw::kPoolingBlocks);
  }
  state_.group ^= 1;
  state_.phase = ++state_.finished == state_.task_count ? Phase::kIdle : Phase::kFetch;
}

}  // namespace rocket::sim
