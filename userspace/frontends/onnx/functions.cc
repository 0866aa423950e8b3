// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/functions.h"

#include "userspace/base/error.h"

namespace rocket::onnx {
namespace {

// This counts calls and subgraphs together. It also stops a function that calls itself.
constexpr int kMaxCallDepth = 64;

// One call of a function. The model's own graph is a Frame without a prefix, and keeps its names.
struct Frame {
  std::string prefix;
  std::map<std::string_view, Attribute> attributes;
  std::map<std::string_view, std::string_view> names;
};

class Inliner {
 public:
  Inliner(const Functions& functions, Model& model, Builder& builder)
      : functions_(functions), model_(model), builder_(builder) {}

  Body Expanded(const Body& body, Frame& frame, int depth) {
    Body result{.inputs = body.inputs, .outputs = body.outputs};
    for (std::vector<Port>* ports : {&result.inputs, &result.outputs}) {
      for (Port& port : *ports) {
        port.name = Renamed(port.name, frame);
        for (const Dimension& size : port.shape.value_or(std::vector<Dimension>()))
          builder_.Spend(sizeof(size) + size.symbol.size());
      }
    }
    for (const auto& [name, tensor] : body.initialisers)
      result.initialisers[Renamed(name, frame)] = tensor;
    for (const std::string_view name : body.captures) result.captures.insert(Renamed(name, frame));
    result.captures.erase("");
    for (const Node& node : body.nodes) Append(node, frame, depth, result.nodes);
    return result;
  }

 private:
  std::string_view Renamed(std::string_view name, Frame& frame) {
    builder_.Spend(sizeof(std::string) + frame.prefix.size() + name.size());
    if (frame.prefix.empty() || name.empty()) return name;
    const auto [entry, added] = frame.names.try_emplace(name);
    if (added) entry->second = model_.names.emplace_back(frame.prefix + std::string(name));
    return entry->second;
  }

  Attribute Counted(const Attribute& attribute) {
    builder_.Spend(sizeof(Attribute) + 8 * (attribute.integers.size() + attribute.floats.size()) +
                   16 * attribute.texts.size());
    return attribute;
  }

  void Append(const Node& original, Frame& frame, int depth, std::vector<Node>& nodes) {
    Require(depth <= kMaxCallDepth, "functions nest deeper than the limit of {}", kMaxCallDepth);
    builder_.Spend(sizeof(Node) + original.type.size());
    const auto renamed = [&](std::string_view name) { return Renamed(name, frame); };
    const size_t own_inputs = original.inputs.size() - CapturesOf(original).size();
    Node node{original.type, original.name,
              Transformed(std::span(original.inputs).first(own_inputs), renamed),
              Transformed(original.outputs, renamed)};
    for (const auto& [name, attribute] : original.attributes) {
      if (attribute.reference.empty()) {
        Attribute& copy = node.attributes[name] = Counted(attribute);
        if (copy.graph)
          copy.graph = std::make_shared<Body>(Expanded(*attribute.graph, frame, depth + 1));
      } else if (frame.attributes.contains(attribute.reference)) {
        node.attributes[name] = Counted(frame.attributes.at(attribute.reference));
      }
    }
    if (const auto called = functions_.find(node.type); called != functions_.end())
      return AppendCall(node, called->second, depth + 1, nodes);
    const std::set<std::string_view> captures = CapturesOf(node);
    node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
    nodes.push_back(std::move(node));
  }

  // An Identity, which costs nothing, joins each of the function's names to the caller's.
  void AppendCall(const Node& call, const Function& function, int depth, std::vector<Node>& nodes) {
    const Node& signature = function.signature;
    Require(call.inputs.size() <= signature.inputs.size() &&
                call.outputs.size() <= signature.outputs.size(),
            "a call of {} has more inputs or outputs than that function", call.type);
    Frame frame{fmt::format("{}#{}/", call.type, ++calls_), call.attributes};
    for (const auto& [name, given] : signature.attributes)
      frame.attributes.emplace(name, Counted(given));
    for (const auto& [name, attribute] : frame.attributes) {
      if (attribute.graph) Fail(ErrorKind::kUnsupported, "{} is given a graph", call.type);
    }
    builder_.Spend(sizeof(Node) * (signature.inputs.size() + call.outputs.size()));
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      if (i < call.inputs.size() && !call.inputs[i].empty()) {
        nodes.push_back({"Identity", {}, {call.inputs[i]}, {Renamed(signature.inputs[i], frame)}});
      } else {
        frame.names[signature.inputs[i]] = "";
      }
    }
    for (const Node& node : function.nodes) Append(node, frame, depth, nodes);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].empty())
        nodes.push_back(
            {"Identity", {}, {Renamed(signature.outputs[i], frame)}, {call.outputs[i]}});
    }
  }

  const Functions& functions_;
  Model& model_;
  Builder& builder_;
  size_t calls_ = 0;
};

}  // namespace

void InlineFunctions(const Functions& functions, Model& model, Builder& builder) {
  Frame outermost;
  model.graph = Inliner(functions, model, builder).Expanded(model.graph, outermost, 0);
}

}  // namespace rocket::onnx
