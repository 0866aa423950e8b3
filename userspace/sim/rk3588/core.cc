// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/core.h"

#include <algorithm>
#include <utility>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3588/broken_forms.h"
#include "userspace/sim/rk3588/dpu.h"
#include "userspace/sim/rk3588/ppu.h"

namespace rocket::sim::rk3588 {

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
    case pc::kTaskStatus.offset:
      return state_.phase == Phase::kIdle && state_.finished > 0 ? 0xf000 : 0;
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
      state_.finished = state_.blocks = 0;
      state_.harmed = std::exchange(shared_.harm.to_next_job, false);
      state_.remarks.clear();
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
    case kCnaPointer:
    case kCorePointer:
      return std::cmp_equal(value, number_ << 28 | 0x0e);
    default:
      return false;
  }
}

void Core::Remark(const std::string& text) {
  constexpr size_t kMaxRemarks = 8;
  if (stalled() || state_.remarks.size() < kMaxRemarks)
    state_.remarks.push_back(fmt::format("task {}: {}", state_.finished, text));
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
    Remark(stalled.what());
  }
}

void Core::FailTransfer() {
  state_.phase = Phase::kStalled;
  state_.events |= pc::kDmaError.Encode(1 << state_.group);
  Remark("a transfer failed on the bus");
}

void Core::FetchTask() {
  StallUnless(state_.task_count > 0, pc::kTaskCount, "is 0");
  StallUnless(state_.task_con >> pc::kTaskControl.low == pc::kTaskControl.usual, pc::kTaskControl,
              "is not 7; is this the RK3576's layout?");
  const std::optional<uint32_t> address = std::exchange(state_.task_address, std::nullopt);
  if (!address) Stall("the task before has no link to this one");
  StallUnless(*address % hw::kTaskAlignment == 0, pc::kTaskAddress, "is not a multiple of 16");
  const Bytes words = Fetch(bus_, "commands", *address, pc::kWordPairs.Decode(state_.amounts) * 16);
  state_.words_hash = std::hash<std::string_view>()(AsText(words));
  state_.blocks = 0;
  for (size_t at = 0; at < words.size(); at += 8)
    Apply(hw::Command::FromWord(Load<uint64_t>(words, at)));
  state_.phase = Phase::kCompute;
}

void Core::Apply(hw::Command command) {
  if (command.word() == 0 || command.target == hw::kTargetSync) return;
  if (const uint32_t blocks = kRegisters.BlocksEnabledBy(command); blocks != 0) {
    state_.blocks |= blocks;
    return;
  }
  if (command.offset == kCnaPointer || command.offset == kCorePointer) {
    if (!WriteRegister(command.offset, command.value))
      Stall("K2: a task has overwritten the core's number in {:#06x}", command.offset);
    return;
  }
  const hw::Register* const reg = kRegisters.WrittenBy(command);
  if (reg == nullptr) Stall("command word {:#018x} writes no known register", command.word());
  if (reg->block->enable_mask == 0) {
    if (command.offset != pc::kTaskAddress.offset && command.offset != pc::kWordPairs.offset)
      Stall("a command word writes {}, with unknown effect", reg->name);
    WriteRegister(command.offset, command.value);
    return;
  }
  if (state_.blocks & reg->block->enable_mask)
    Stall("{} is written after its block was enabled; is the length too great?", reg->name);
  state_.registers.Write(*reg, command.value);

  const bool selects = command.offset == dpu::kLutSelect.offset;
  if (!selects && command.offset != dpu::kLutEntry.offset) return;
  const int64_t table = state_.registers[dpu::kLutSelect] - 2;
  if (table < 0) return;
  state_.registers.ExpectUsual({&dpu::kLutStart});
  if (selects) {
    state_.tables[table].clear();
  } else {
    state_.tables[table].push_back(dpu::kLutEntry.Decode(command.value));
  }
}

void Core::ApplyBreakages(Task& task) {
  if (state_.harmed) task.effects.Spoil("the job before had a broken form", Outcome::kWrong);
  if (shared_.assumptions.breakages().empty()) return;
  BrokenTask broken = Recognise(task);
  broken.chained = state_.task_count > 1;
  broken.beside = std::ranges::count_if(shared_.cores, &MappedCore::running) > 1;
  broken.forms["second-window"] = broken.beside;
  broken.words_hash = state_.words_hash;
  Misbehave(shared_.assumptions.breakages(), broken, shared_.harm, bus_, task.effects);
}

void Core::ComputeTask() {
  const uint32_t blocks = state_.blocks;
  if (blocks == 0) Stall("no word enables a block; is the length too small?");
  const bool convolves = blocks == kConvolutionBlocks || blocks == kBareConvolutionBlocks;
  const bool pools = blocks == kPoolingBlocks;
  if (!convolves && !pools && blocks != kDpuBlocks)
    Stall("the enable mask {:#x} is not modelled", blocks);
  Task task{state_.registers, blocks, number_, bus_, shared_.assumptions, state_.tables};
  task.regs.ExpectKnownBits(blocks);
  ApplyBreakages(task);
  (convolves ? RunConvolution : pools ? RunPooling : RunDpuAlone)(task);
  if (task.effects.hangs()) state_.phase = Phase::kStalled;
  for (const std::string& note : task.effects.notes()) Remark(note);
  if (stalled()) return;

  state_.registers.FinishTask(blocks);
  state_.phase = ++state_.finished == state_.task_count ? Phase::kIdle : Phase::kFetch;
  if (state_.phase == Phase::kIdle)
    state_.events |= (pools ? pc::kPpuDone : pc::kDpuDone).Encode(1 << state_.group);
  state_.group ^= 1;
}

}  // namespace rocket::sim::rk3588
