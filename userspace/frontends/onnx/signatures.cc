// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/signatures.h"

#include <algorithm>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

// Before the oldest, broadcasting had other rules. A set after the newest may redefine anything.
constexpr int kOldestOpset = 7;
constexpr int kNewestOpset = 29;
// One error names at most this many things.
constexpr size_t kMaxNamed = 64;

// Returns nothing if the attribute is implemented, and otherwise its name with any value at fault.
std::string UnsupportedAttribute(const Handler& handler, std::string_view name,
                                 const Attribute& attribute) {
  const auto listed = [&](std::string_view entry) {
    for (std::string_view rest = handler.attributes; !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find(' '));
      if (word == entry) return true;
      rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
    return false;
  };
  if (listed(name)) return "";
  const std::string front = ImportName(name) + "=";
  for (const int64_t value : attribute.integers) {
    if (!listed(front + std::to_string(value))) return front + std::to_string(value);
  }
  if (!attribute.text.empty())
    return listed(front + std::string(attribute.text)) ? "" : front + ImportName(attribute.text);
  return attribute.integers.empty() ? ImportName(name) : "";
}

}  // namespace

void RefuseUnsupportedAttributes(const Node& node) {
  for (const auto& [name, attribute] : node.attributes) {
    if (const std::string why = UnsupportedAttribute(AllHandlers().at(node.type), name, attribute);
        !why.empty())
      Fail(ErrorKind::kUnsupported, "{} with {} is not supported", node.type, why);
  }
}

void RefuseUnsupported(const Model& model, const Body& graph) {
  // A model that has only operators of other domains need not name a set of ONNX's own.
  const auto foreign = [](const Node& node) { return node.type.find('.') != node.type.npos; };
  const bool needs_opset = model.opset != 0 || !std::ranges::all_of(graph.nodes, foreign);
  if (needs_opset && (model.opset < kOldestOpset || model.opset > kNewestOpset)) {
    Fail(ErrorKind::kUnsupported, "its operator set is {}; sets {} to {} are supported",
         model.opset, kOldestOpset, kNewestOpset);
  }
  std::set<std::string_view> read;
  for (const Node& node : graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  for (const Port& port : graph.outputs) read.insert(port.name);

  std::set<std::string> missing;
  for (const Node& node : graph.nodes) {
    const auto refuse = [&](const std::string& what) {
      if (missing.size() < kMaxNamed) missing.insert(node.type + what);
    };
    if (!AllHandlers().contains(node.type)) {
      refuse("");
      continue;
    }
    const Handler& handler = AllHandlers().at(node.type);
    if (node.type.starts_with("com.microsoft.") && model.microsoft_opset != 1)
      refuse(fmt::format(" of set {}", model.microsoft_opset));
    for (const auto& [name, attribute] : node.attributes) {
      if (const std::string why = UnsupportedAttribute(handler, name, attribute); !why.empty())
        refuse(" with " + why);
    }
    for (size_t i = handler.max_inputs; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].empty())
        refuse(fmt::format(" with input {} ('{}')", i, ImportName(node.inputs[i])));
    }
    for (size_t i = handler.max_outputs; i < node.outputs.size(); ++i) {
      // Before set 14, only its further outputs say that a BatchNormalization is training.
      const bool matters = read.contains(node.outputs[i]) || node.type == "BatchNormalization";
      if (!node.outputs[i].empty() && matters)
        refuse(fmt::format(" with output {} ('{}')", i, ImportName(node.outputs[i])));
    }
  }
  if (missing.empty()) return;
  Fail(ErrorKind::kUnsupported, "unsupported operator{}: {}", missing.size() > 1 ? "s" : "",
       Join({missing.begin(), missing.end()}, ", "));
}

}  // namespace rocket::onnx
