// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/model_writer.h"

#include <protozero/basic_pbf_writer.hpp>
#include <protozero/buffer_vector.hpp>
#include <set>

#include "userspace/frontends/onnx/fields.h"

namespace rocket::ort {
namespace {

namespace schema = onnx::schema;

constexpr int kIrVersion = 10;

using Writer = protozero::basic_pbf_writer<std::vector<char>>;

constexpr protozero::pbf_tag_type Tag(auto field) { return static_cast<int>(field); }

void AddText(Writer& message, auto field, std::string_view text) {
  message.add_bytes(Tag(field), text.empty() ? "" : text.data(), text.size());
}

void WriteTensor(const Host& host, const Value* tensor, std::string_view name, Writer message) {
  using S = schema::TensorProto;
  const TensorForm form = host.FormOf(tensor);
  for (const int64_t size : form.sizes) message.add_int64(Tag(S::kDims), size);
  message.add_int64(Tag(S::kDataType), form.type);
  AddText(message, S::kName, name);
  AddText(message, S::kRawData, AsText(host.DataOf(tensor)));
}

void WriteAttribute(const Host& host, const OpAttr* attribute, Writer message) {
  using S = schema::AttributeProto;
  const char* const name = host.Get(kOpAttrGetName, attribute);
  AddText(message, S::kName, name);
  const AttributeType type = host.Get(kOpAttrGetType, attribute);
  if (type == AttributeType::kGraph)
    Fail(ErrorKind::kUnsupported,
         "ONNX Runtime runs it, and offers the nodes within it separately");
  using Stored = schema::AttributeType;
  static const std::map<AttributeType, Stored> stored = {
      {AttributeType::kInt, Stored::kInt},       {AttributeType::kInts, Stored::kInts},
      {AttributeType::kFloat, Stored::kFloat},   {AttributeType::kFloats, Stored::kFloats},
      {AttributeType::kString, Stored::kString}, {AttributeType::kStrings, Stored::kStrings},
      {AttributeType::kTensor, Stored::kTensor}};
  Require(stored.contains(type), "its attribute {} is of an unknown type", name);
  message.add_int64(Tag(S::kType), static_cast<int>(stored.at(type)));
  if (type == AttributeType::kTensor) {
    const auto value =
        host.Own(host.Get(kOpAttrGetTensorAttributeAsOrtValue, attribute), kReleaseValue);
    return WriteTensor(host, value.get(), "", {message, Tag(S::kT)});
  }
  const Bytes data = host.Read(attribute, type);
  if (type == AttributeType::kInt || type == AttributeType::kInts) {
    for (size_t at = 0; at < data.size(); at += sizeof(int64_t))
      message.add_int64(Tag(type == AttributeType::kInt ? S::kI : S::kInts),
                        Load<int64_t>(data, at));
  } else if (type == AttributeType::kFloat || type == AttributeType::kFloats) {
    for (size_t at = 0; at < data.size(); at += sizeof(float))
      message.add_float(Tag(type == AttributeType::kFloat ? S::kF : S::kFloats),
                        Load<float>(data, at));
  } else if (type == AttributeType::kString) {
    AddText(message, S::kS, AsText(data));
  } else {
    // A zero ends each of the strings.
    for (std::string_view rest = AsText(data); !rest.empty();) {
      const std::string_view one = rest.substr(0, rest.find('\0'));
      AddText(message, S::kStrings, one);
      rest.remove_prefix(std::min(one.size() + 1, rest.size()));
    }
  }
}

void WriteNode(const Host& host, const ViewedNode& node, Writer message) {
  using S = schema::NodeProto;
  for (const ViewedValue* value : node.inputs)
    AddText(message, S::kInput, value ? value->name : "");
  for (const ViewedValue* value : node.outputs)
    AddText(message, S::kOutput, value ? value->name : "");
  AddText(message, S::kName, node.name);
  AddText(message, S::kOpType, node.type);
  AddText(message, S::kDomain, node.domain);
  for (const OpAttr* attribute : host.List(kNodeGetAttributes, node.handle))
    WriteAttribute(host, attribute, {message, Tag(S::kAttribute)});
}

void WritePort(const ViewedValue& value, bool declares_sizes, Writer message) {
  AddText(message, schema::ValueInfoProto::kName, value.name);
  Writer type(message, Tag(schema::ValueInfoProto::kType));
  Writer tensor(type, Tag(schema::TypeProto::kTensorType));
  tensor.add_int64(Tag(schema::Tensor::kElemType), value.form.type);
  if (!declares_sizes) return;
  // A scalar's shape is an empty message, which a nested writer would leave out.
  std::vector<char> sizes;
  Writer shape(sizes);
  for (const int64_t size : value.form.sizes) {
    Writer(shape, Tag(schema::TensorShapeProto::kDim))
        .add_int64(Tag(schema::Dimension::kDimValue), size);
  }
  AddText(tensor, schema::Tensor::kShape, {sizes.data(), sizes.size()});
}

void WriteGraph(const GraphView& graph, const NodeSet& set, bool declares_sizes, Writer message) {
  using S = schema::GraphProto;
  const Host& host = graph.host();
  std::set<const ViewedValue*> written;
  size_t constant_bytes = 0;
  for (const size_t index : set) {
    WriteNode(host, graph.nodes()[index], {message, Tag(S::kNode)});
    for (const ViewedValue* value : graph.nodes()[index].inputs) {
      if (value == nullptr || value->constant == nullptr || !written.insert(value).second) continue;
      const Value* const tensor = host.Get(kValueInfoGetInitializerValue, value->constant);
      constant_bytes += host.DataOf(tensor).size();
      if (constant_bytes > INT32_MAX)
        Fail(ErrorKind::kUnsupported, "its weights pass the limit of 2 GiB");
      WriteTensor(host, tensor, value->name, {message, Tag(S::kInitializer)});
    }
  }
  for (const ViewedValue* value : graph.InputsOf(set))
    WritePort(*value, declares_sizes, {message, Tag(S::kInput)});
  for (const ViewedValue* value : graph.OutputsOf(set))
    WritePort(*value, false, {message, Tag(S::kOutput)});
}

}  // namespace

SharedBytes WriteModel(const GraphView& graph, const NodeSet& set, bool declares_sizes) {
  using S = schema::ModelProto;
  const auto file = std::make_shared<std::vector<char>>();
  Writer model(*file);
  model.add_int64(Tag(S::kIrVersion), kIrVersion);
  for (const auto& [domain, version] : graph.operator_sets()) {
    Writer entry(model, Tag(S::kOpsetImport));
    AddText(entry, schema::OperatorSetIdProto::kDomain, domain);
    entry.add_int64(Tag(schema::OperatorSetIdProto::kVersion), version);
  }
  WriteGraph(graph, set, declares_sizes, {model, Tag(S::kGraph)});
  return {file, {reinterpret_cast<const uint8_t*>(file->data()), file->size()}};
}

}  // namespace rocket::ort
