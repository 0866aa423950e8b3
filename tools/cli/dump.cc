// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/lab/evidence/listing.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/runtime/model.h"

namespace rocket::cli {
namespace {

// Returns the last part of a field's or register's dotted name.
std::string Short(std::string_view name) { return std::string(name.substr(name.rfind('.') + 1)); }

// Returns the registers of the task's blocks that it, or an earlier task of its submit, has
// written.
std::vector<const hw::Register*> RegistersOf(const TaskFields& task) {
  std::vector<const hw::Register*> registers;
  for (const hw::Register& reg : task.chip().registers->all) {
    if (task.Has(reg.offset) && (task.Enables(*reg.block) || task.blocks() == 0))
      registers.push_back(&reg);
  }
  return registers;
}

std::vector<std::string> UnknownWords(const TaskFields& task) {
  return Transformed(task.unknown_words(),
                     [](uint64_t word) { return fmt::format("{:#018x}", word); });
}

void PrintTask(const Program& program, const TaskFields& task, size_t index) {
  fmt::print("task {}: {}\n", index, evidence::BlockNames(task));
  const hw::Block* block = nullptr;
  for (const hw::Register* reg : RegistersOf(task)) {
    if (std::exchange(block, reg->block) != reg->block) fmt::print("  {}\n", block->name);
    std::vector<std::string> values;
    for (const hw::Field* field : reg->fields) {
      values.push_back(Short(field->name) + "=" + evidence::ValueText(program, task, *field));
    }
    const uint32_t stray = evidence::StrayBits(task, *reg);
    if (stray != 0) values.push_back(fmt::format("other_bits={:#x}", stray));
    fmt::print("    {:#06x} {:21} {:08x}  {}\n", reg->offset, Short(reg->name),
               task.Whole(*reg->fields[0]), fmt::join(values, " "));
  }
  if (!task.table_entries().empty()) fmt::print("  table entries\n");
  const std::span<const uint32_t> entries = task.table_entries();
  for (size_t i = 0; i < entries.size(); i += 16) {
    fmt::print("    {:04x}\n",
               fmt::join(entries.subspan(i, std::min<size_t>(16, entries.size() - i)), " "));
  }
  for (const std::string& word : UnknownWords(task)) fmt::print("  unknown word {}\n", word);
}

Json TaskJson(const Program& program, const TaskFields& task, size_t index) {
  Json registers = Json::array();
  for (const hw::Register* reg : RegistersOf(task)) {
    Json fields;
    for (const hw::Field* field : reg->fields) {
      const std::optional<BufferRef> at = task.Target(*field);
      fields[Short(field->name)] =
          at ? Json{{"buffer", Printable(program.buffers[at->buffer].name)}, {"offset", at->offset}}
             : Json(task[*field]);
    }
    registers.push_back({{"block", reg->block->name},
                         {"register", Short(reg->name)},
                         {"offset", reg->offset},
                         {"value", task.Whole(*reg->fields[0])},
                         {"fields", fields}});
  }
  return {{"task", index},
          {"enable_mask", task.blocks()},
          {"registers", registers},
          {"table_entries", task.table_entries()},
          {"unknown_words", UnknownWords(task)}};
}

}  // namespace

int Dump(const Options& options) {
  const Program program = evidence::LoadStream(
      options.stream,
      {OptionsFor(*OpenDeviceToCompileFor(options), options.compile), options.plan});
  WithContext(options.stream, [&] { RequireChoices(program, options.choices); });
  const std::vector<TaskFields> tasks = DecodeTasks(program);
  Require(!options.task || *options.task < tasks.size(), "there is no task {}: {} has {}",
          options.task.value_or(0), options.stream, tasks.size());
  Json list = Json::array();
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (options.task.value_or(i) != i) continue;
    options.json ? list.push_back(TaskJson(program, tasks[i], i)) : PrintTask(program, tasks[i], i);
  }
  if (options.json) PrintJson({{"tasks", list}});
  if (!options.json && tasks.empty()) fmt::print("no task\n");
  return kExitDone;
}

}  // namespace rocket::cli
