// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/core.h"

#include <algorithm>
#include <utility>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/broken_forms.h"
#include "userspace/sim/rk3576/cna.h"
#include "userspace/sim/rk3576/dpu.h"
#include "userspace/sim/rk3576/half_dpu.h"
#include "userspace/sim/rk3576/matmul.h"
#include "userspace/sim/rk3576/moves.h"
#include "userspace/sim/rk3576/ppu.h"
#include "userspace/sim/rk3576/reshaping.h"
#include "userspace/sim/rk3576/standalone_dpu.h"

namespace rocket::sim::rk3576 {
namespace {

// Every task of the RK3588's DPU writes this register, and none of the RK3576's.
constexpr uint16_t kRk3588BsControl = 0x4040;
constexpr size_t kMaxRemarks = 8;

}  // namespace

bool Core::interrupt() const {
  const bool pools_interrupt = shared_.assumptions.Holds("pool-interrupt", "raised");
  return (state_.events & state_.enabled_events & ~(pools_interrupt ? 0 : pc::kPpuDone.mask())) !=
         0;
}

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
      Start();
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
    case cna::kPointer.offset:
    case core::kPointer.offset:
      // On a board, another core's number in the top bits makes every task time out.
      return value == (number_ << 28 | cna::kPointer.usual.value());
    default:
      return false;
  }
}

void Core::Start() {
  state_.task_count = pc::kTaskCount.Decode(state_.task_con);
  state_.started = state_.finished = state_.blocks = 0;
  state_.phase = Phase::kFetch;
  state_.carried = std::exchange(shared_.on_next_job, std::nullopt);
  state_.harmed = std::exchange(shared_.harm.to_next_job, false);
  state_.remarks.clear();
  state_.registers.StartChain();
  state_.retained.rows.reset();
}

void Core::Remark(const std::string& text) {
  if (stalled() || state_.remarks.size() < kMaxRemarks) {
    state_.remarks.push_back(fmt::format("task {}: {}", state_.finished, text));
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
    Remark(stalled.what());
  }
}

void Core::FetchTask() {
  if (state_.started == 0 && state_.retained.next_job_stalls) {
    Stall("H30: the job before left DPU_RDMA unusable");
  }
  ExpectThat(state_.task_count > 0, pc::kTaskCount, "is 0");
  ExpectThat(pc::kTaskControl.Decode(state_.task_con) == *pc::kTaskControl.usual, pc::kTaskControl,
             "is not 7; is this the RK3588's layout?");
  if (!state_.task_address) Stall("H5: the task before has no link to this one");
  const uint32_t address = *state_.task_address;
  ExpectThat(address % hw::kTaskAlignment == 0, pc::kTaskAddress, "is not a multiple of 16");

  // In a chain, a task's block events last only until the next task starts.
  if (state_.started++ > 0) state_.events &= pc::kTaskIssued.mask();
  const Bytes words = Fetch(bus_, "commands", address, pc::kWordPairs.Decode(state_.amounts) * 16);
  state_.words_hash = std::hash<std::string_view>()(AsText(words));
  state_.task_address.reset();
  state_.blocks = 0;
  state_.registers.StartTask();
  std::vector<hw::Command> commands;
  for (size_t at = 0; at < words.size(); at += 8) {
    commands.push_back(hw::Command::FromWord(Load<uint64_t>(words, at)));
  }
  state_.for_rk3588 = std::any_of(commands.begin(), commands.end(), [](hw::Command command) {
    return command.target == dpu::kBlock.target && command.offset == kRk3588BsControl;
  });
  for (const hw::Command command : commands) Apply(command);
  OccupyWindow();
  state_.events |= pc::kTaskIssued.Encode(2 >> state_.group);
  state_.phase = Phase::kCompute;
}

std::optional<int> Core::window() const {
  if (!(state_.blocks & cna::kBlock.enable_mask)) return std::nullopt;
  return state_.window;
}

void Core::OccupyWindow() {
  if (!window() || (state_.hold && state_.hold->window == state_.window)) return;
  state_.hold = shared_.Occupy(state_.window);
}

void Core::FailTransfer() {
  state_.phase = Phase::kStalled;
  state_.events |= pc::kDmaError.Encode(1 << state_.group);
  Remark("a transfer failed on the bus");
}

void Core::Apply(hw::Command command) {
  for (const hw::Command idle :
       {hw::Command{}, {hw::kTargetSync}, {hw::kTargetEnable, hw::kEnableOffset}}) {
    if (command.word() == idle.word()) return;
  }
  // Of the copies to the unnamed block, the sim knows only those with the first window's values.
  for (const uint16_t offset : kWindowCopyOffsets) {
    if (command.word() == hw::Command{kTargetWindowCopy, offset, 0}.word()) return;
  }
  const hw::Register* reg = kRegisters.WrittenBy(command);
  if (const uint32_t blocks = kRegisters.BlocksEnabledBy(command); blocks != 0) {
    state_.blocks |= blocks;
  } else if (reg == nullptr) {
    if (state_.for_rk3588) return;
    Stall("command word {:#018x} writes no known register", command.word());
  } else if (reg->block->enable_mask != 0) {
    if (state_.blocks & reg->block->enable_mask) {
      Stall("H5: {} is written after its block was enabled; is the length too great?", reg->name);
    }
    state_.registers.Write(command.offset, command.value);
    if (command.offset == cna::kReuseMode.offset) {
      state_.window =
          (cna::kReuseMode.Decode(command.value) & ~Cna::kReusesFeatures) != *cna::kReuseMode.usual;
    }
    LoadTable(command);
  } else if (command.offset == pc::kTaskAddress.offset || command.offset == pc::kWordPairs.offset) {
    WriteRegister(command.offset, command.value);
  } else {
    Stall("a command word writes {}, with unknown effect", reg->name);
  }
}

void Core::LoadTable(hw::Command command) {
  if (command.offset != dpu::kLutSelect.offset && command.offset != dpu::kLutEntry.offset) return;
  const int64_t select = dpu::kLutSelect.Decode(state_.registers.Peek(dpu::kLutSelect));
  if (select < 2) return;
  std::vector<int16_t>& table = state_.retained.tables[select - 2];
  if (command.offset == dpu::kLutSelect.offset) {
    table.clear();
  } else {
    const bool stale =
        state_.task_count > 1 && shared_.assumptions.Holds("chained-table-load", "stale");
    table.push_back(stale ? 0 : dpu::kLutEntry.Decode(command.value));
  }
}

// Applies the hazards that do not depend on the kind of task.
void Core::CheckCommonHazards(Task& task) const {
  Effects& effects = task.effects;
  const hw::Field& any = pc::kStart;
  if (state_.for_rk3588) effects.Abandon(7, any, "starts an RK3588's program", Outcome::kUnwritten);
  if (shared_.blank_until_power_off) {
    effects.Abandon(27, any, "comes after a wide output on a partial stage", Outcome::kUnwritten);
  }
  if (window() && state_.hold->contested) {
    effects.Damage(35, cna::kReuseMode, "selects the other core's window", Outcome::kWrong);
  }
  if (state_.carried) {
    effects.Damage(state_.carried->hazard, any, "comes after a job that met it",
                   state_.carried->outcome);
  }
  if (state_.harmed) effects.Spoil("the job before had a broken form", Outcome::kWrong);

  const bool looks_up = (state_.blocks & kDpuBlocks) != 0 &&
                        task.regs.CoverageOf(dpu::kBlock).written > 0 &&
                        dpu::kLutBypass.Decode(task.regs.Peek(dpu::kLutBypass)) == 0;
  for (const hw::Field* pointer : {&cna::kPointer, &core::kPointer, &dpu::kPointer, &rdma::kPointer,
                                   &ppu::kPointer, &ppu_rdma::kPointer}) {
    const hw::Block& block = *kRegisters.Find(pointer->offset)->block;
    if (!(block.enable_mask & state_.blocks)) continue;
    const TaskRegisters::Coverage coverage = task.regs.CoverageOf(block);
    if (coverage.written == 0) Stall("H2: {} is enabled, but not programmed", block.name);
    if (coverage.omitted != nullptr) {
      const hw::Field& omitted = *coverage.omitted->fields[0];
      effects.Note(8, omitted, "is not written, so it holds an earlier job's value");
      if (&block == &rdma::kBlock) Stall("H8: DPU_RDMA is half programmed");
    }
    const int64_t expected = looks_up ? 0x30 : 0x0e;
    if (task.regs.GetOneOf(*pointer, {expected, expected | 1}) != expected &&
        task.Assumes("pointer-bit-0", "blank")) {
      effects.Abandon(9, *pointer, "has bit 0 set", Outcome::kUnwritten);
    }
  }
}

void Core::RunBlocks(Task& task) {
  const bool clears = state_.blocks == kConvolutionBlocks && IsClearing(task.regs);
  if (state_.retained.clearings_due > 0 && state_.blocks != kPoolingBlocks && !clears &&
      !(state_.blocks == kDpuBlocks && IsResize(task.regs))) {
    task.effects.Spoil("two clearing tasks have not followed the resize before", Outcome::kWrong);
  }
  if (IsBareConvolution(task.regs, state_.blocks)) return RunBareConvolution(task);
  if (Matmul::Is(task.regs, state_.blocks)) {
    const Matmul matmul(task, state_.blocks);
    task.regs.ExpectTheRestUsual(state_.blocks);
    matmul.Run();
  } else if (state_.blocks == kConvolutionBlocks) {
    const Cna cna(task);
    if (clears) return RunClearing(task, cna);
    if (cna.shape().vendor_float) return RunHalfConvolution(task, cna);
    const Dpu dpu(task, cna.shape());
    task.regs.ExpectTheRestUsual(state_.blocks);
    dpu.Run(cna.Run());
  } else if (state_.blocks == kPoolingBlocks) {
    const Ppu ppu(task);
    task.regs.ExpectTheRestUsual(state_.blocks);
    ppu.Run();
  } else {
    if (state_.task_count > 1 && IsTableLoad(task.regs) &&
        task.Assumes("chained-table-load", "hangs")) {
      Stall("a table is loaded inside a chain");
    }
    RunStandaloneDpu(task);
  }
}

void Core::ComputeTask() {
  state_.events |= pc::kTaskIssued.mask();
  const bool pools_next = state_.blocks == (kConvolutionBlocks | kPoolingBlocks) &&
                          shared_.assumptions.Holds("both-writers", "on");
  if (pools_next) state_.blocks = kConvolutionBlocks;
  const bool convolves = state_.blocks == kConvolutionBlocks || state_.blocks == kMatmulBlocks;
  const bool pools = state_.blocks == kPoolingBlocks;
  if (state_.blocks == 0) Stall("H2: no word enables a block; is the length too small?");
  if (!convolves && !pools && state_.blocks != kDpuBlocks) {
    Stall("the enable mask {:#x} is not modelled", state_.blocks);
  }

  Task task{state_.registers, bus_, shared_, state_.retained,
            (state_.blocks & rdma::kBlock.enable_mask) != 0};
  try {
    CheckCommonHazards(task);
    ApplyBreakages(task, {number_, state_.blocks, state_.task_count > 1, state_.words_hash});
    RunBlocks(task);
  } catch (const Abandoned&) {
    if (task.effects.OutcomeOf(0, 0, 0) == Outcome::kWrong) {
      (pools ? Writer::OfPpu(task) : Writer::OfDpu(task)).WriteNoise();
    }
  }
  if (convolves) {
    for (const hw::Field* event :
         {&pc::kFeatureDone, &pc::kWeightDone, &pc::kSequencerDone, &pc::kCoreDone}) {
      Raise(*event);
    }
  }
  if (task.effects.hangs()) state_.phase = Phase::kStalled;
  for (const std::string& note : task.effects.notes()) Remark(note);
  if (stalled()) return;

  state_.registers.FinishTask(state_.blocks);
  Raise(pools ? pc::kPpuDone : pc::kDpuDone);
  if (pools_next) {
    state_.blocks = kPoolingBlocks;
    return;
  }
  state_.group ^= 1;
  state_.phase = ++state_.finished == state_.task_count ? Phase::kIdle : Phase::kFetch;
  if (state_.phase == Phase::kIdle) state_.hold.reset();
}

}  // namespace rocket::sim::rk3576
