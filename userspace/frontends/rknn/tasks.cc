// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/tasks.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/frontends/rknn/routing.h"
#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace rknn {
namespace {

bool MayHoldAddress(const hw::Register* reg) {
  return reg == nullptr || reg->fields[0]->encoding == hw::Encoding::kAddress ||
         reg->fields[0]->evidence == hw::Evidence::kUnknown;
}

// The NPU goes by the trailer's last word. In a split plan it has a bit that the record lacks.
uint32_t EnableMask(const File& file, const TaskRecord& record) {
  const size_t at = 8 * (record.first_word + record.words + hw::kTrailerWords - 1);
  if (at + 8 > file.commands.size()) return record.blocks;
  return record.blocks | file.chip->registers->BlocksEnabledBy(
                             hw::Command::FromWord(Load<uint64_t>(file.commands, at)));
}

Task ReadTask(const File& file, const TaskRecord& record) {
  Task task{EnableMask(file, record)};
  const hw::RegisterMap& registers = *file.chip->registers;
  const uint16_t fetcher = registers.Find(file.chip->link_address->offset)->block->target;
  for (size_t i = 0; i < record.words; ++i) {
    const uint64_t word =
        task.words.emplace_back(Load<uint64_t>(file.commands, 8 * (record.first_word + i)));
    const auto command = hw::Command::FromWord(word);
    Require(command.target != fetcher && registers.BlocksEnabledBy(command) == 0,
            "its word {} controls the fetcher", i);
  }
  const auto enabled = [&](const hw::Register& reg) {
    return (reg.block->enable_mask & record.blocks) != 0;
  };
  Require(std::ranges::any_of(registers.all, enabled), "it enables no block");
  const auto end = file.relocations.lower_bound(record.first_word + record.words);
  for (auto use = file.relocations.lower_bound(record.first_word); use != end; ++use) {
    const size_t word = use->first - record.first_word;
    const auto& [index, offset] = use->second;
    const Entry& tensor = file.tensors[index];
    const auto command = hw::Command::FromWord(task.words[word]);
    Require(MayHoldAddress(registers.WrittenBy(command)),
            "the address of '{}' goes into register {:#06x}, which holds none", tensor.name,
            command.offset);
    Require(offset < tensor.size, "its address {} lies outside '{}', which has {} bytes", offset,
            tensor.name, tensor.size);
    task.relocations.push_back({word, {index, offset}});
  }
  return task;
}

// Makes a Program that has a buffer for each tensor, without the constants' bytes.
Program ByTensor(const File& file, std::span<const TaskRecord> records) {
  Program program{.chip = file.chip};
  for (const Entry& tensor : file.tensors)
    program.buffers.push_back({tensor.size, {}, tensor.name, true});
  NpuStep step;
  for (const TaskRecord& record : records) {
    step.tasks.push_back(WithContext(fmt::format("task {}", step.tasks.size()),
                                     [&] { return ReadTask(file, record); }));
  }
  program.steps.emplace_back(std::move(step));
  return program;
}

// A short task counts on what the task before last has left in the registers. Once it writes those
// itself, the tasks can be cut into jobs anywhere.
void Complete(const hw::Chip& chip, std::vector<Task>& tasks) {
  TaskFields fields(chip);
  for (Task& task : tasks) {
    fields.Apply(task);
    TaskFields own(chip);
    own.Apply(task);
    for (const hw::Register& reg : chip.registers->all) {
      if (!fields.Enables(*reg.block) || own.Has(reg.offset) || !fields.Has(reg.offset)) continue;
      const hw::Field& field = *reg.fields[0];
      const bool loads =
          reg.offset == chip.table_select->offset || reg.offset == chip.table_entry->offset;
      if (const auto target = fields.Target(field))
        task.relocations.push_back({task.words.size(), *target});
      task.words.push_back(
          hw::Command{reg.block->target, reg.offset, loads ? 0 : fields.Whole(field)}.word());
    }
  }
}

constexpr int kMaxImageChannels = 4;

std::vector<ChannelConversion> ConversionOf(const Entry& image, int channels,
                                            const Normalisation& normalisation) {
  const bool pixels = !normalisation.means.empty();
  Require(channels <= kMaxImageChannels && (!pixels || std::ssize(normalisation.means) >= channels),
          "'{}' is no image of {} channels", image.name, channels);
  std::vector<ChannelConversion> conversion(channels, {1, -128});
  for (int i = 0; pixels && i < channels; ++i) {
    const double gain = 1.0 / normalisation.deviations[i] / image.quantization.scale();
    conversion[i] = {gain, image.quantization.zero_point() - normalisation.means[i] * gain};
  }
  return conversion;
}

NodeTasks ByNode(const File& file, std::span<const TaskRecord> records) {
  Program program = ByTensor(file, records);
  Complete(*file.chip, std::get<NpuStep>(program.steps[0]).tasks);
  // Operands are fetched for the padding channels too, and so from past the end of a constant.
  for (size_t i = 0; i < file.tensors.size(); ++i) {
    if (!file.tensors[i].variable) program.buffers[i].size += file.chip->limits.fetch_overrun;
  }
  VerifyForeign(program, DecoderFor);
  Require(std::ranges::is_sorted(records, {}, &TaskRecord::node),
          "its tasks are not in the order of its operators");
  NodeTasks tasks(file.nodes.size());
  for (size_t i = 0; i < records.size(); ++i) {
    tasks[records[i].node].push_back(std::move(std::get<NpuStep>(program.steps[0]).tasks[i]));
  }
  return tasks;
}

const std::vector<TaskRecord>& PlanNamed(const File& file, const std::string& plan) {
  Require(file.plans.contains(plan), "there is no plan '{}'", plan);
  return file.plans.at(plan);
}

}  // namespace

NodeTasks TasksByNode(const File& file, const std::string& plan) {
  NodeTasks tasks = ByNode(file, PlanNamed(file, plan));
  CheckRouting(file, tasks);
  return tasks;
}

std::vector<NodeTasks> SharesByNode(const File& file) {
  std::vector<TaskRecord> records;
  for (const hw::RknnPlan& plan : file.chip->rknn_plans)
    std::ranges::copy(file.plans.at(plan.name), std::back_inserter(records));
  std::vector<NodeTasks> shares(file.share_sizes.size());
  std::span<const TaskRecord> rest = records;
  for (size_t core = shares.size(); core-- > 0;) {
    const size_t count = file.share_sizes[core];
    Require(count <= rest.size(), "its tasks are not divided between the cores");
    shares[core] = ByNode(file, rest.last(count));
    rest = rest.first(rest.size() - count);
  }
  return shares;
}

bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  NodeTasks& tasks) {
  const TaskDecoder& decoder = DecoderFor(*file.chip);
  const Entry& image = file.tensors[index];
  const auto reads = [&](const Task::Relocation& one) { return one.target.buffer == index; };
  bool packed = false, otherwise = false;
  TaskFields fields(*file.chip);
  for (std::vector<Task>& of_node : tasks) {
    for (Task& task : of_node) {
      fields.Apply(task);
      if (std::ranges::none_of(task.relocations, reads)) continue;
      const int channels = decoder.Decode(fields).image_channels;
      (channels > 0 ? packed : otherwise) = true;
      Require(channels == 0 ||
                  decoder.SetImageConverter(task, ConversionOf(image, channels, normalisation)),
              "the mean and deviation of '{}' do not suit its scale", image.name);
    }
  }
  if (packed && otherwise) {
    Fail(ErrorKind::kUnsupported, "'{}' is read both through the image converter and without it",
         image.name);
  }
  return packed;
}

}  // namespace rknn

Program RknnTasks(ByteView file, const std::string& plan) {
  const rknn::File contents(file);
  return rknn::ByTensor(contents, rknn::PlanNamed(contents, plan));
}

}  // namespace rocket
