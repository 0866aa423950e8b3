// SPDX-License-Identifier: MIT
// Changes one field of one task at a time. The verifier, the sim or the result must show it.
#include <map>
#include <set>

#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/synthetic.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/rk3576/decoder.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

class Mutator {
 public:
  Mutator(const Graph& graph, const CompileOptions& options)
      : program_(Compile(graph, options)), inputs_(NoiseInputs(graph, 1)), right_(Run(program_)) {}

  // For each field: whether every change of it was caught.
  void MutateAll(std::map<std::string, bool>& caught) {
    const std::vector<Task>& tasks = TasksOf(program_);
    for (size_t task = 0; task < tasks.size(); ++task) {
      std::map<const hw::Register*, size_t> last_write;
      for (size_t i = 0; i < tasks[task].words.size(); ++i) {
        last_write[hw::rk3576::kRegisters.WrittenBy(hw::Command::FromWord(tasks[task].words[i]))] =
            i;
      }
      for (const auto& [reg, word] : last_write) {
        for (const hw::Field* field : reg->fields) {
          bool& all = caught.try_emplace(field->name, true).first->second;
          for (const int step : {1, -1}) all &= IsCaught(Mutant(task, word, *field, step));
        }
      }
    }
  }

 private:
  // An address moves by an atom. A multiplier moves by 1/64, as its last bits change no byte.
  Program Mutant(size_t task, size_t word, const hw::Field& field, int step) const {
    Program mutant = program_;
    Task& changed = TasksOf(mutant)[task];
    for (Task::Relocation& relocation : changed.relocations) {
      if (relocation.word != word) continue;
      relocation.target.offset += step * kAtomBytes;
      return mutant;
    }
    if (&field == &hw::rk3576::dpu::kOutputMultiplier) step *= 512;
    auto command = hw::Command::FromWord(changed.words[word]);
    const uint32_t moved = command.value + (static_cast<uint32_t>(step) << field.low);
    command.value = (command.value & ~field.mask()) | (moved & field.mask());
    changed.words[word] = command.word();
    return mutant;
  }

  std::vector<Bytes> Run(const Program& program) const {
    const auto sim = OpenDevice("sim");
    PoisonedDevice device(*sim, 1);
    return Session(device, program).Run(inputs_);
  }

  bool IsCaught(const Program& mutant) const {
    try {
      return !Examine(mutant, DecoderFor).empty() || Run(mutant) != right_;
    } catch (const Error&) {
      return true;
    }
  }

  Program program_;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> right_;
};

TEST(Mutation, EveryFieldIsCaughtButThese) {
  const auto input = [](Shape shape) {
    return SyntheticNetwork(1, DataType::kInt8, std::move(shape), 100);
  };
  const LayerSpec direct{.channels = 70, .window = {{3, 2}, {5, 1}}, .weight_zero_point = 140};
  const LayerSpec depthwise{.channels = 70,
                            .window = SquareWindow(3),
                            .depthwise = true,
                            .scale_spread = 4,
                            .activation = Activation::kReluMinus1To1};
  std::map<std::string, bool> caught;
  for (const ChannelForm form : {ChannelForm::kPadded, ChannelForm::kTrueCount}) {
    Mutator(input({1, 9, 7, 20}).Convolve(direct).graph(), {form}).MutateAll(caught);
    Mutator(input({1, 5, 7, 70}).Convolve(depthwise).graph(), {form}).MutateAll(caught);
  }
  Mutator(input({1, 9, 11, 20}).Pool({{3, 2}, {2, 3}}, Padding::kValid).graph(), {})
      .MutateAll(caught);

  std::set<std::string> uncaught;
  for (const auto& [name, was_caught] : caught) {
    if (!was_caught) uncaught.insert(name);
  }
  RecordProperty("fields", caught.size());
  // docs/evidence.md says why for each.
  EXPECT_THAT(uncaught, testing::ElementsAre("CNA.row_end.row_end_low", "DPU.bn_control.bn_bypass",
                                             "DPU.bs_operands.bs_operands",
                                             "DPU.bs_ow_cfg.size_e_1", "DPU.output_shift.ties_away",
                                             "DPU_RDMA.shift_word_address.shift_word_address",
                                             "PPU.group_stride_copy.group_stride_copy",
                                             "PPU.mode.exclude_padding", "PPU.padding.pad_bottom",
                                             "PPU.padding.pad_right"));
}

}  // namespace
}  // namespace rocket
