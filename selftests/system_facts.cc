// SPDX-License-Identifier: MIT
#include "selftests/system_facts.h"

#include <sys/utsname.h>

#include <algorithm>

#include "userspace/base/file.h"
#include "userspace/base/version.h"

namespace rocket::selftest {
namespace {

namespace fs = std::filesystem;

// Formats a property as a device tree's source would, as strings or as cells.
std::string PropertyText(const std::string& value) {
  const bool strings = value.size() > 1 && value.front() != 0 && value.back() == 0 &&
                       value.find(std::string(2, 0)) == std::string::npos &&
                       std::all_of(value.begin(), value.end(),
                                   [](char c) { return c == 0 || (c >= ' ' && c <= '~'); });
  std::string text;
  for (size_t i = 0; i + strings < value.size(); ++i) {
    if (strings) {
      text += value[i] == 0 ? std::string(", ") : std::string(1, value[i]);
    } else {
      text += fmt::format("{}{:02x}", i == 0 ? "0x" : i % 4 == 0 ? " 0x" : "", uint8_t(value[i]));
    }
  }
  return text;
}

TestReport::Facts PropertiesOf(const fs::path& node) {
  TestReport::Facts facts;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(node, unreadable)) {
    if (entry.is_regular_file())
      facts[entry.path().filename()] = PropertyText(TextOf(entry.path()));
  }
  return facts;
}

}  // namespace

TestReport::Facts SystemFacts() {
  utsname system{};
  uname(&system);
  TestReport::Facts facts{
      {"rocket-test", kVersion},
      {"kernel", fmt::format("{} {} {}", system.release, system.version, system.machine)}};
  std::error_code unreadable;
  facts["module"] = fs::exists("/sys/module/rocket", unreadable) ? "loaded" : "not loaded";
  for (const char* name : {"version", "srcversion", "taint"}) {
    const std::string text = TextOf(fs::path("/sys/module/rocket") / name);
    if (text.size() > 1) facts[fmt::format("module {}", name)] = text.substr(0, text.size() - 1);
  }
  return facts;
}

std::map<std::string, TestReport::Facts> DeviceTreeFacts(const fs::path& root) {
  std::map<std::string, TestReport::Facts> nodes;
  for (const char* name : {"model", "compatible"}) {
    const std::string value = TextOf(root / name);
    if (!value.empty()) nodes["/"][name] = PropertyText(value);
  }
  std::error_code absent;
  std::map<std::string, fs::path> by_handle;
  std::vector<fs::path> wanted;
  for (const auto& entry : fs::recursive_directory_iterator(
           root, fs::directory_options::skip_permission_denied, absent)) {
    const fs::path& path = entry.path();
    if (path.filename() == "phandle") by_handle[TextOf(path)] = path.parent_path();
    // This matches rockchip,rk3576-rknn-core, and the vendor's rockchip,rk3576-rknpu.
    if (path.filename() == "compatible" && TextOf(path).find("-rkn") != std::string::npos) {
      wanted.push_back(path.parent_path());
    }
  }
  for (const fs::path& npu : std::vector(wanted)) {
    const std::string handles = TextOf(npu / "iommus") + TextOf(npu / "npu-supply");
    for (size_t at = 0; at < handles.size(); at += 4) {
      const auto found = by_handle.find(handles.substr(at, 4));
      if (found != by_handle.end()) wanted.push_back(found->second);
    }
  }
  for (const fs::path& node : wanted) {
    nodes["/" + node.lexically_relative(root).string()] = PropertiesOf(node);
  }
  return nodes;
}

}  // namespace rocket::selftest
