// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/words.h"

#include <algorithm>
#include <charconv>

#include "userspace/program/task_fields.h"

namespace rocket::evidence {
namespace {

// This is enough for about 30,000 convolution tasks.
constexpr size_t kMaxWords = size_t{1} << 22;

uint64_t ParseWord(std::string_view text) {
  std::string digits(text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0));
  std::erase(digits, '_');
  uint64_t word = 0;
  const char* const end = digits.data() + digits.size();
  Require(digits.size() == 16 && std::from_chars(digits.data(), end, word, 16).ptr == end,
          "'{}' is not a command word of 16 hexadecimal digits", Printable(text.substr(0, 40)));
  return word;
}

std::vector<uint64_t> ParseText(std::string_view text) {
  constexpr std::string_view kGaps = " \t\r\n,";
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<uint64_t> words;
  while (words.size() <= kMaxWords) {
    text.remove_prefix(std::min(text.find_first_not_of(kGaps), text.size()));
    if (text.empty()) break;
    const std::string_view token =
        text.substr(0, text[0] == '#' ? text.find('\n') : text.find_first_of(" \t\r\n,#"));
    if (text[0] != '#' && token.back() != ':') words.push_back(ParseWord(token));
    text.remove_prefix(token.size());
  }
  return words;
}

}  // namespace

std::vector<uint64_t> ParseWords(ByteView file) {
  // Every real task has a byte of 0.
  if (std::find(file.begin(), file.end(), 0) == file.end()) return ParseText(AsText(file));
  Require(file.size() % 8 == 0, "its {} bytes are not a whole number of 8-byte command words",
          file.size());
  std::vector<uint64_t> words(std::min(file.size() / 8, kMaxWords + 1));
  std::memcpy(words.data(), file.data(), words.size() * 8);
  return words;
}

std::vector<uint64_t> WordsOf(const hw::Chip& chip, const Json& list) {
  Require(list.is_array() && std::ssize(list) <= chip.max_task_words,
          "a task must be a list of at most {} words", chip.max_task_words);
  return Transformed(
      list, [](const Json& word) { return ParseWord(word.get_ref<const std::string&>()); });
}

NpuStep SplitIntoTasks(const hw::Chip& chip, const std::vector<uint64_t>& words) {
  Require(words.size() <= kMaxWords, "it has more than the limit of {} words", kMaxWords);
  const auto writes = [&](hw::Command command) { return chip.registers->WrittenBy(command); };
  Require(std::ranges::any_of(words, writes, hw::Command::FromWord),
          "it holds no command word for this NPU");
  const auto enables = [&](size_t i) {
    return i < words.size() &&
           chip.registers->BlocksEnabledBy(hw::Command::FromWord(words[i])) != 0;
  };
  NpuStep step;
  for (size_t first = 0, end = 1; end <= words.size(); ++end) {
    if (end < words.size() && (!enables(end - 1) || enables(end))) continue;
    Task task = TaskFromWords(chip, std::span(words).subspan(first, end - first));
    if (task.blocks != 0 || !task.words.empty()) step.tasks.push_back(std::move(task));
    Require(std::ssize(step.tasks) <= chip.max_job_tasks, "it has more than the limit of {} tasks",
            chip.max_job_tasks);
    first = end;
  }
  return step;
}

}  // namespace rocket::evidence
