// SPDX-License-Identifier: MIT
#include "userspace/device/activity.h"

#include <charconv>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "userspace/base/error.h"

namespace rocket {
namespace {

namespace fs = std::filesystem;

// Cores and processes come and go meanwhile, so what cannot be read counts as empty.
std::set<fs::path> Entries(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code gone;
  for (fs::directory_iterator at(folder, gone); !gone && at != fs::end(at); at.increment(gone)) {
    entries.insert(*at);
  }
  return entries;
}

std::string TextUpTo(const fs::path& file, char end) {
  std::ifstream in(file);
  std::string text;
  std::getline(in, text, end);
  return text;
}

std::optional<uint64_t> Number(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::vector<BoundCore> BoundCores() {
  std::vector<BoundCore> cores;
  for (const fs::path& path : Entries("/sys/bus/platform/drivers/rocket")) {
    BoundCore core{path.filename(), TextUpTo(path / "of_node/compatible", '\0'),
                   TextUpTo(path / "power/runtime_status", '\n'),
                   Number(TextUpTo(path / "core", '\n'))};
    if (core.compatible.empty()) continue;
    for (const fs::path& counter : Entries(path / "counters")) {
      core.counters[counter.filename()] = Number(TextUpTo(counter, '\n')).value_or(0);
    }
    cores.push_back(std::move(core));
  }
  return cores;
}

Counters ParseFdinfo(const std::string& text) {
  Counters values;
  bool ours = false;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::string key, value, unit;
    std::istringstream(line) >> key >> value >> unit;
    if (!key.ends_with(':')) continue;
    key.pop_back();
    ours |= key == "drm-driver" && value == "rocket";
    const int shift = unit == "KiB" ? 10 : unit == "MiB" ? 20 : 0;
    if (const auto number = Number(value)) values[key] = *number << shift;
  }
  return ours ? values : Counters();
}

std::map<uint64_t, ClientUse> Clients() {
  std::map<uint64_t, ClientUse> clients;
  for (const fs::path& process : Entries("/proc")) {
    const std::optional<uint64_t> pid = Number(process.filename().native());
    if (!pid) continue;
    for (const fs::path& fd : Entries(process / "fd")) {
      std::error_code gone;
      if (!fs::read_symlink(fd, gone).native().starts_with("/dev/accel/")) continue;
      Counters values = ParseFdinfo(TextUpTo(process / "fdinfo" / fd.filename(), '\0'));
      if (!values.contains("drm-client-id")) continue;
      std::string command = TextUpTo(process / "comm", '\0');
      if (command.ends_with('\n')) command.pop_back();
      const uint64_t id = values["drm-client-id"];
      clients.emplace(id, ClientUse{static_cast<int>(*pid), std::move(command), std::move(values)});
    }
  }
  return clients;
}

uint64_t CountInterrupts(const std::string& table, const std::string& handler) {
  std::istringstream lines(table);
  for (std::string line; std::getline(lines, line);) {
    // The counts end at the controller's name. Handlers come last, separated by commas.
    std::istringstream words(line);
    std::string word;
    words >> word;
    uint64_t total = 0;
    for (uint64_t count = 0; words >> count;) total += count;
    words.clear();
    while (words >> word) {
      if (word == handler || word == handler + ",") return total;
    }
  }
  Fail(ErrorKind::kDevice, "/proc/interrupts does not list {}", handler);
}

}  // namespace rocket
