// SPDX-License-Identifier: MIT
#include "tools/cli/labels.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

using Text = std::string_view;

constexpr size_t kMostClasses = size_t{1} << 20;
constexpr Text kBlanks = " \t", kDigits = "0123456789", kSeparators = ":,;=|";

Text TrimStart(Text text, Text unwanted = kBlanks) {
  return text.substr(std::min(text.find_first_not_of(unwanted), text.size()));
}

Text TrimEnd(Text text, Text unwanted = kBlanks) {
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::vector<Text> Lines(Text text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // DOS ended a file with Ctrl-Z.
  text = TrimEnd(text, " \t\r\n\x1a");
  std::vector<Text> lines;
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find_first_of("\r\n", at), text.size());
    lines.push_back(TrimEnd(text.substr(at, end - at)));
    // A file that was converted for Windows twice has two carriage returns.
    for (const Text ending : {"\r\r\n", "\r\n"}) {
      if (text.substr(end).starts_with(ending)) end += ending.size() - 1;
    }
  }
  return lines;
}

// Removes the quotes that CSV, or a Python or JSON dictionary, puts around a name.
Text Unquoted(Text name) {
  const Text quoted = TrimEnd(TrimStart(name, " \t{"), " \t,;}");
  const bool is_quoted = quoted.size() >= 2 && quoted.front() == quoted.back() &&
                         (quoted.front() == '"' || quoted.front() == '\'');
  if (is_quoted) return quoted.substr(1, quoted.size() - 2);
  return TrimEnd(name, ",;").empty() ? name : TrimEnd(name, ",;");
}

struct Entry {
  uint32_t index;
  Text name;
};

std::optional<Entry> EntryOf(Text digits, Text name) {
  Entry entry{0, Unquoted(name)};
  const bool is_number =
      std::from_chars(digits.begin(), digits.end(), entry.index).ec == std::errc();
  return is_number ? std::optional(entry) : std::nullopt;
}

// Parses a line such as `3 cat`, `3:cat`, `3. cat` or `"3": "cat",`.
std::optional<Entry> WithIndexFirst(Text line) {
  line = TrimStart(line, " \t{\"'");
  Text rest = TrimStart(line, kDigits);
  // Tables of floats write an index as 3.0.
  if (rest.starts_with(".0")) rest.remove_prefix(2);
  rest = TrimStart(rest, "\"'");
  Text name = TrimStart(rest);
  const bool marked = name.find_first_of(kSeparators) == 0 ||
                      (name.find_first_of(".)-") == 0 && name.find_first_of(kBlanks) == 1);
  // A sign that stands alone after a blank is itself the name.
  if (marked && (name.size() > 1 || name == rest)) name = TrimStart(name.substr(1));
  return name != rest || rest.empty() ? EntryOf(line, name) : std::nullopt;
}

// Parses a line such as `cat 3`, `cat,3` or `"cat": 3,`.
std::optional<Entry> WithIndexLast(Text line) {
  line = TrimEnd(line, " \t,;}\"");
  const Text rest = TrimEnd(line, kDigits);
  const Text name = TrimEnd(TrimEnd(TrimEnd(TrimEnd(rest, "\""), kBlanks), kSeparators));
  return name != rest ? EntryOf(line.substr(rest.size()), name) : std::nullopt;
}

// The result of reading the lines as if each gave its own index.
struct Numbering {
  std::map<uint32_t, Text> names;
  std::string repeat;     // Describes the first index that occurs twice.
  size_t unnumbered = 0;  // Counts lines such as headings, but not blank lines.

  template <typename Split>
  Numbering(const std::vector<Text>& lines, Split split) {
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::optional<Entry> entry = split(lines[i]);
      if (!entry) {
        unnumbered += !TrimEnd(lines[i], " \t,;{}").empty();
      } else if (!names.emplace(entry->index, entry->name).second && repeat.empty()) {
        repeat = fmt::format("line {} gives the index {} again", i + 1, entry->index);
      }
    }
  }

  size_t size() const { return names.empty() ? 0 : size_t{names.rbegin()->first} + 1; }

  // If the names are all alike, the numbers may be part of them, as in "1 star" and "2 stars".
  bool NamesDiffer() const {
    std::set<Text> distinct;
    for (const auto& [index, name] : names) distinct.insert(name);
    return distinct.size() * 10 > names.size() * 9;
  }
};

bool IsBackground(Text name) {
  std::string bare(name);
  std::erase(bare, '_');
  return bare == "???" || strcasecmp(bare.c_str(), "background") == 0;
}

// Returns the index of the model's first class in a list of `size` names, if the list fits the
// model.
std::optional<size_t> FirstClass(size_t size, bool may_skip_one,
                                 const std::vector<size_t>& counts) {
  if ((counts.empty() && size <= kMostClasses) || std::ranges::count(counts, size) > 0) return 0;
  if (may_skip_one && std::ranges::count(counts, size - 1) > 0) return 1;
  return std::nullopt;
}

std::optional<Labels> ByIndex(const Numbering& list, const std::vector<size_t>& counts) {
  const bool may_skip_one = !list.names.contains(0) || IsBackground(list.names.at(0));
  const std::optional<size_t> first = FirstClass(list.size(), may_skip_one, counts);
  if (!first || !list.repeat.empty()) return std::nullopt;
  Labels labels(list.size());
  for (const auto& [index, name] : list.names) labels[index] = name;
  labels.erase(labels.begin(), labels.begin() + *first);
  return labels;
}

}  // namespace

Labels ParseLabels(std::string_view text, const std::vector<size_t>& counts) {
  Require(text.find('\0') == Text::npos, "it is not UTF-8 text");
  const std::vector<Text> lines = Lines(text);
  const std::optional<size_t> first =
      FirstClass(lines.size(), !lines.empty() && IsBackground(lines[0]), counts);
  const auto mismatch = [&](size_t size) {
    if (counts.empty())
      return Error(ErrorKind::kInput,
                   fmt::format("it passes the limit of {} classes", kMostClasses));
    return Error(ErrorKind::kInput,
                 fmt::format("it names {} classes, but the model has {}", size, counts.back()));
  };

  const Numbering in_front(lines, WithIndexFirst), behind(lines, WithIndexLast);
  for (const Numbering* list : {&in_front, &behind}) {
    const auto has_name = [](const auto& entry) { return !entry.second.empty(); };
    if (std::ranges::count_if(list->names, has_name) <= static_cast<ptrdiff_t>(list->unnumbered))
      continue;
    const bool from_zero = list->names.contains(0), differ = list->NamesDiffer();
    const bool trusted =
        from_zero ? differ || list == &in_front : differ && (list->unnumbered == 0 || !first);
    if (!trusted) continue;
    if (std::optional<Labels> labels = ByIndex(*list, counts)) return *labels;
    // Numbers that do not start at 0 may be anything, such as a catalogue's.
    if (first && !(from_zero && differ)) continue;
    Require(list->repeat.empty(), "{}", list->repeat);
    throw mismatch(from_zero ? list->size() : list->names.size());
  }
  if (!first) throw mismatch(lines.size());
  return {lines.begin() + *first, lines.end()};
}

}  // namespace rocket::cli
