// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::evidence {
namespace {

std::string Label(const char* name, uint16_t offset) {
  return fmt::format("{} ({:#06x})", name, offset);
}

template <typename Word>
std::string WordText(const std::vector<Word>& words, size_t i) {
  return i < words.size() ? fmt::format("{:#x}", words[i]) : "none";
}

}  // namespace

std::string BlockNames(const TaskFields& task) {
  uint32_t blocks = task.blocks();
  std::vector<std::string> names;
  for (const hw::Register& reg : task.chip().registers->all) {
    if (!(blocks & reg.block->enable_mask)) continue;
    names.emplace_back(reg.block->name);
    blocks &= ~reg.block->enable_mask;
  }
  if (blocks != 0) names.push_back(fmt::format("{:#x}", blocks));
  return names.empty() ? "no block" : Join(names, ", ");
}

std::string ValueText(const Program& program, const TaskFields& task, const hw::Field& field) {
  if (!task.Has(field.offset)) return "not written";
  if (const std::optional<BufferRef> at = task.Target(field)) {
    return fmt::format("{}+{:#x}", Printable(program.buffers[at->buffer].name), at->offset);
  }
  const int64_t value = task[field];
  if (field.encoding == hw::Encoding::kAddress) return fmt::format("{:#x}", value);
  if (field.encoding != hw::Encoding::kPlain || value < 256) return std::to_string(value);
  return fmt::format("{} ({:#x})", value, value);
}

uint32_t StrayBits(const TaskFields& task, const hw::Register& reg) {
  uint32_t bits = task.Whole(*reg.fields[0]);
  for (const hw::Field* field : reg.fields) bits &= ~field->mask();
  return bits;
}

std::vector<Difference> DifferencesOfTask(size_t index, Side left, Side right,
                                          const SamePlace& same_place) {
  std::vector<Difference> found;
  const auto compare = [&](const std::string& what, const std::string& a, const std::string& b) {
    if (a != b) found.push_back({index, what, nullptr, a, b});
  };
  compare("blocks", BlockNames(left.task), BlockNames(right.task));

  for (const hw::Register& reg : left.task.chip().registers->all) {
    const auto uses = [&](const TaskFields& task) {
      return task.Enables(*reg.block) || task.blocks() == 0;
    };
    if (!uses(left.task) || !uses(right.task)) continue;
    for (const hw::Field* field : reg.fields) {
      const std::optional<BufferRef> a = left.task.Target(*field);
      const std::optional<BufferRef> b = right.task.Target(*field);
      const bool same = a && b
                            ? same_place(*a, *b)
                            : !a && !b && left.task.Has(reg.offset) == right.task.Has(reg.offset) &&
                                  left.task[*field] == right.task[*field];
      if (same) continue;
      found.push_back({index, Label(field->name, field->offset), field,
                       ValueText(left.program, left.task, *field),
                       ValueText(right.program, right.task, *field)});
    }
    compare("other bits of " + Label(reg.name, reg.offset),
            fmt::format("{:#x}", StrayBits(left.task, reg)),
            fmt::format("{:#x}", StrayBits(right.task, reg)));
  }

  const auto compare_lists = [&](const char* what, const auto& a, const auto& b) {
    for (size_t i = 0; i < std::max(a.size(), b.size()); ++i)
      compare(fmt::format("{} {}", what, i), WordText(a, i), WordText(b, i));
  };
  compare_lists("table entry", left.task.table_entries(), right.task.table_entries());
  compare_lists("unknown word", left.task.unknown_words(), right.task.unknown_words());
  return found;
}

std::vector<Difference> Differences(const Program& left, const Program& right) {
  Require(left.chip == right.chip, "one is for the {}, and the other for the {}", left.chip->name,
          right.chip->name);
  const std::vector<TaskFields> a = DecodeTasks(left);
  const std::vector<TaskFields> b = DecodeTasks(right);
  std::map<int, int> to_right;
  std::map<int, int> to_left;
  const auto same_place = [&](BufferRef in_left, BufferRef in_right) {
    const int partner = to_right.try_emplace(in_left.buffer, in_right.buffer).first->second;
    const int back = to_left.try_emplace(in_right.buffer, in_left.buffer).first->second;
    return partner == in_right.buffer && back == in_left.buffer &&
           in_left.offset == in_right.offset;
  };

  std::vector<Difference> found;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    std::ranges::move(DifferencesOfTask(i, {left, a[i]}, {right, b[i]}, same_place),
                      std::back_inserter(found));
  }
  for (size_t i = b.size(); i < a.size(); ++i)
    found.push_back({i, "blocks", nullptr, BlockNames(a[i]), "no such task"});
  for (size_t i = a.size(); i < b.size(); ++i)
    found.push_back({i, "blocks", nullptr, "no such task", BlockNames(b[i])});
  return found;
}

}  // namespace rocket::evidence
