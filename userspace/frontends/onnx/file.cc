// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/file.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/frontends/onnx/functions.h"
#include "userspace/frontends/onnx/protobuf.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

bool IsOwnDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// `depth` counts the nodes that the graph lies within.
Body ParseGraph(ByteView message, Builder& builder, int depth);

Attribute ParseAttribute(ByteView message, Builder& builder, int depth) {
  using S = schema::AttributeProto;
  Attribute attribute;
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kI) || field.Is(S::kInts)) field.AppendTo(attribute.integers);
    if (field.Is(S::kF) || field.Is(S::kFloats)) field.AppendTo(attribute.floats);
    if (field.Is(S::kS)) attribute.text = field.Text();
    if (field.Is(S::kStrings)) attribute.texts.push_back(field.Text());
    if (field.Is(S::kRefAttrName)) attribute.reference = field.Text();
    if (field.Is(S::kT)) attribute.tensor = field.View();
    if (field.Is(S::kG))
      attribute.graph = std::make_shared<Body>(ParseGraph(field.View(), builder, depth + 1));
  });
  // Writers that follow proto3 leave out a zero.
  const int64_t type = FindInteger(message, S::kType);
  if (Is(type, schema::AttributeType::kInt)) attribute.integers.resize(1);
  if (Is(type, schema::AttributeType::kFloat)) attribute.floats.resize(1);
  return attribute;
}

// Nodes and functions have the same three fields that name an operator, under other numbers.
template <typename S>
std::string OperatorName(ByteView message, S name_field) {
  std::string name = ImportName(FindText(message, name_field));
  const std::string_view domain = FindText(message, S::kDomain);
  const std::string_view overload = FindText(message, S::kOverload);
  if (!IsOwnDomain(domain)) name = ImportName(domain) + "." + name;
  return overload.empty() ? name : name + ":" + ImportName(overload);
}

Node ParseNode(ByteView message, Builder& builder, int depth) {
  using S = schema::NodeProto;
  Node node{OperatorName(message, S::kOpType), FindText(message, S::kName)};
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kInput)) node.inputs.push_back(field.Text());
    if (field.Is(S::kOutput)) node.outputs.push_back(field.Text());
    if (!field.Is(S::kAttribute)) return;
    builder.Spend(sizeof(Attribute));
    const ByteView attribute = field.View();
    node.attributes[FindText(attribute, schema::AttributeProto::kName)] =
        ParseAttribute(attribute, builder, depth);
  });
  const std::set<std::string_view> captures = CapturesOf(node);
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  return node;
}

// An open batch is 1 by default.
Dimension ParseDimension(ByteView message, bool is_batch) {
  using S = schema::Dimension;
  if (const int64_t size = FindInteger(message, S::kDimValue, -1); size >= 0) return {ToSize(size)};
  // Some exporters call every open size "?".
  const std::string symbol = ImportName(FindText(message, S::kDimParam));
  return {is_batch ? std::optional(1) : std::nullopt, true, symbol == "?" ? "" : symbol};
}

Port ParsePort(ByteView message) {
  Port port{FindText(message, schema::ValueInfoProto::kName)};
  const ByteView type = Find(message, schema::ValueInfoProto::kType).value_or(ByteView());
  const ByteView tensor = Find(type, schema::TypeProto::kTensorType).value_or(ByteView());
  port.type = FindInteger(tensor, schema::Tensor::kElemType);
  if (const auto shape = Find(tensor, schema::Tensor::kShape)) {
    std::vector<Dimension>& sizes = port.shape.emplace();
    ForEachField(*shape, [&](Field& field) {
      if (field.Is(schema::TensorShapeProto::kDim))
        sizes.push_back(ParseDimension(field.View(), sizes.empty()));
      Require(sizes.size() <= kMaxRank, "a shape has more than {} dimensions", kMaxRank);
    });
  }
  return port;
}

Body ParseGraph(ByteView message, Builder& builder, int depth) {
  using S = schema::GraphProto;
  Require(depth <= kMaxSubgraphNesting, "subgraphs nest deeper than the limit of {}",
          kMaxSubgraphNesting);
  Body body;
  ForEachField(message, [&](Field& field) {
    builder.Spend(sizeof(Node));
    if (field.Is(S::kNode)) body.nodes.push_back(ParseNode(field.View(), builder, depth));
    if (field.Is(S::kInput)) body.inputs.push_back(ParsePort(field.View()));
    if (field.Is(S::kOutput)) body.outputs.push_back(ParsePort(field.View()));
    if (field.Is(S::kSparseInitializer)) Fail(ErrorKind::kUnsupported, "it has sparse constants");
    if (!field.Is(S::kInitializer)) return;
    const ByteView tensor = field.View();
    body.initialisers[FindText(tensor, schema::TensorProto::kName)] = tensor;
  });
  // Older exporters list the weights among the inputs.
  std::erase_if(body.inputs,
                [&](const Port& port) { return body.initialisers.contains(port.name); });
  std::set<std::string_view> defined = {""};
  const auto read = [&](std::string_view name) {
    if (!defined.contains(name) && !body.initialisers.contains(name)) body.captures.insert(name);
  };
  for (const Port& port : body.inputs) defined.insert(port.name);
  for (const Node& node : body.nodes) {
    std::ranges::for_each(node.inputs, read);
    defined.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Port& port : body.outputs) read(port.name);
  return body;
}

// Notes the version of an operator set. For ONNX's own, the first that is given holds.
void ParseOpset(ByteView entry, Model& model) {
  const std::string_view domain = FindText(entry, schema::OperatorSetIdProto::kDomain);
  const int64_t version = FindInteger(entry, schema::OperatorSetIdProto::kVersion);
  if (IsOwnDomain(domain) && model.opset == 0) model.opset = version;
  if (domain == "com.microsoft") model.microsoft_opset = version;
}

// ONNX requires that a function's operators mean the same in its operator set and in the model's.
Function ParseFunction(ByteView message, Builder& builder, Model& model) {
  using S = schema::FunctionProto;
  Function function{{OperatorName(message, S::kName)}};
  ForEachField(message, [&](Field& field) {
    builder.Spend(sizeof(Node));
    if (field.Is(S::kInput)) function.signature.inputs.push_back(field.Text());
    if (field.Is(S::kOutput)) function.signature.outputs.push_back(field.Text());
    if (field.Is(S::kNode)) function.nodes.push_back(ParseNode(field.View(), builder, 0));
    if (field.Is(S::kOpsetImport)) ParseOpset(field.View(), model);
    if (!field.Is(S::kAttributeProto)) return;
    const ByteView attribute = field.View();
    function.signature.attributes[FindText(attribute, schema::AttributeProto::kName)] =
        ParseAttribute(attribute, builder, 0);
  });
  return function;
}

}  // namespace

std::set<std::string_view> CapturesOf(const Node& node) {
  std::set<std::string_view> captures;
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.graph)
      captures.insert(attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  return captures;
}

Model Parse(ByteView file, Builder& builder) {
  Model model;
  bool has_opset = false;
  ForEachField(file, [&](Field& field) {
    if (!field.Is(schema::ModelProto::kOpsetImport)) return;
    ParseOpset(field.View(), model);
    has_opset = true;
  });
  Functions functions;
  ForEachField(file, [&](Field& field) {
    if (!field.Is(schema::ModelProto::kFunctions)) return;
    Function function = ParseFunction(field.View(), builder, model);
    const std::string name = function.signature.type;
    functions[name] = std::move(function);
  });
  const std::optional<ByteView> graph = Find(file, schema::ModelProto::kGraph);
  if (!graph || !has_opset) Fail(ErrorKind::kInput, kDamaged);
  model.graph = ParseGraph(*graph, builder, 0);
  if (!functions.empty()) InlineFunctions(functions, model, builder);
  return model;
}

}  // namespace rocket::onnx
