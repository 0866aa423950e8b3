// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/file.h"

#include <algorithm>
#include <charconv>
#include <protozero/pbf_reader.hpp>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using Type = schema::DataType;

constexpr char kDamaged[] = "the ONNX model is truncated or damaged";

// The field at which a reader stands. protozero leaves checking its wire type to the caller.
class Field {
 public:
  explicit Field(pbf_reader& reader) : reader_(reader) {}

  bool taken() const { return taken_; }
  bool Is(auto number) const { return schema::Is(reader_.tag(), number); }

  int64_t Integer() { return Take(pbf_wire_type::varint).get_int64(); }

  ByteView View() {
    const protozero::data_view view = Take(pbf_wire_type::length_delimited).get_view();
    return {reinterpret_cast<const uint8_t*>(view.data()), view.size()};
  }

  std::string_view Text() { return AsText(View()); }

  // A list may be packed or not.
  void AppendTo(std::vector<int64_t>& list) {
    if (reader_.wire_type() == pbf_wire_type::varint) return list.push_back(Integer());
    for (const int64_t value : Take(pbf_wire_type::length_delimited).get_packed_int64()) {
      list.push_back(value);
    }
  }

  template <typename Stored>
  void AppendTo(std::vector<Stored>& list) {
    if (reader_.wire_type() != pbf_wire_type::length_delimited) {
      return list.push_back(sizeof(Stored) == 4 ? Take(pbf_wire_type::fixed32).get_float()
                                                : Take(pbf_wire_type::fixed64).get_double());
    }
    const ByteView packed = View();
    Require(packed.size() % sizeof(Stored) == 0, kDamaged);
    for (size_t at = 0; at < packed.size(); at += sizeof(Stored))
      list.push_back(Load<Stored>(packed, at));
  }

 private:
  pbf_reader& Take(pbf_wire_type type) {
    Require(reader_.wire_type() == type, kDamaged);
    taken_ = true;
    return reader_;
  }

  pbf_reader& reader_;
  bool taken_ = false;
};

template <typename Visit>
void ForEachField(ByteView message, Visit visit) {
  try {
    pbf_reader reader(AsText(message).data(), message.size());
    while (reader.next()) {
      Field field(reader);
      visit(field);
      if (!field.taken()) reader.skip();
    }
  } catch (const protozero::exception&) {
    Fail(ErrorKind::kInput, kDamaged);
  }
}

std::optional<ByteView> Find(ByteView message, auto number) {
  std::optional<ByteView> found;
  ForEachField(message, [&](Field& field) {
    if (field.Is(number)) found = field.View();
  });
  return found;
}

std::string_view FindText(ByteView message, auto number) {
  return AsText(Find(message, number).value_or(ByteView()));
}

int64_t FindInteger(ByteView message, auto number, int64_t otherwise = 0) {
  int64_t found = otherwise;
  ForEachField(message, [&](Field& field) {
    if (field.Is(number)) found = field.Integer();
  });
  return found;
}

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

Node ParseNode(ByteView message, Builder& builder, int depth) {
  using S = schema::NodeProto;
  Node node{ImportName(FindText(message, S::kOpType)), FindText(message, S::kName)};
  const std::string_view domain = FindText(message, S::kDomain);
  if (!IsOwnDomain(domain)) node.type = ImportName(domain) + "." + node.type;
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kInput)) node.inputs.push_back(field.Text());
    if (field.Is(S::kOutput)) node.outputs.push_back(field.Text());
    if (!field.Is(S::kAttribute)) return;
    builder.Spend(sizeof(Attribute));
    const ByteView attribute = field.View();
    node.attributes[FindText(attribute, schema::AttributeProto::kName)] =
        ParseAttribute(attribute, builder, depth);
  });
  std::set<std::string_view> captures;
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.graph)
      captures.insert(attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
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

Bytes Narrow(const std::vector<int64_t>& values, size_t width) {
  Bytes data(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&data[i * width], &values[i], width);
  return data;
}

}  // namespace

Model Parse(ByteView file, Builder& builder) {
  Model model;
  ForEachField(file, [&](Field& field) {
    if (!field.Is(schema::ModelProto::kOpsetImport)) return;
    const ByteView entry = field.View();
    const std::string_view domain = FindText(entry, schema::OperatorSetIdProto::kDomain);
    const int64_t version = FindInteger(entry, schema::OperatorSetIdProto::kVersion);
    if (IsOwnDomain(domain)) model.opset = version;
    if (domain == "com.microsoft") model.microsoft_opset = version;
  });
  const std::optional<ByteView> graph = Find(file, schema::ModelProto::kGraph);
  if (!graph || model.opset == 0) Fail(ErrorKind::kInput, kDamaged);
  model.graph = ParseGraph(*graph, builder, 0);
  return model;
}

DataType ImportType(int64_t type) {
  static constexpr std::pair<Type, DataType> kKnown[] = {
      {Type::kFloat, DataType::kFloat32},  {Type::kFloat16, DataType::kFloat32},
      {Type::kDouble, DataType::kFloat64}, {Type::kBool, DataType::kBool},
      {Type::kUint8, DataType::kUint8},    {Type::kInt8, DataType::kInt8},
      {Type::kInt32, DataType::kInt32},    {Type::kInt64, DataType::kInt64}};
  for (const auto& [theirs, ours] : kKnown) {
    if (Is(type, theirs)) return ours;
  }
  Fail(ErrorKind::kUnsupported,
       "ONNX type {} is not bool, int8, uint8, int32, int64, float16, float or double", type);
}

Tensor TensorReader::Read(ByteView message) {
  using S = schema::TensorProto;
  std::vector<int64_t> sizes, integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::map<std::string_view, std::string_view> external;
  SharedBytes raw;
  builder_.Spend(message.size());
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kDims)) field.AppendTo(sizes);
    if (field.Is(S::kInt32Data) || field.Is(S::kInt64Data)) field.AppendTo(integers);
    if (field.Is(S::kFloatData)) field.AppendTo(floats);
    if (field.Is(S::kDoubleData)) field.AppendTo(doubles);
    if (field.Is(S::kRawData)) raw = file_.contents().Share(field.View());
    if (!field.Is(S::kExternalData)) return;
    const ByteView entry = field.View();
    external[FindText(entry, schema::StringStringEntryProto::kKey)] =
        FindText(entry, schema::StringStringEntryProto::kValue);
  });
  const std::string name = ImportName(FindText(message, S::kName));
  return WithContext(fmt::format("the constant '{}'", name), [&] {
    const int64_t type = FindInteger(message, S::kDataType);
    Tensor tensor{name, Is(type, Type::kFloat16) ? DataType::kFloat16 : ImportType(type),
                  ToShape(sizes)};
    Validate(tensor);
    if (tensor.empty()) return tensor;
    if (Is(FindInteger(message, S::kDataLocation), schema::DataLocation::kExternal))
      raw = External(external);
    if (!raw.empty()) {
      tensor.data = raw;
    } else if (Is(type, Type::kFloat) || Is(type, Type::kDouble)) {
      tensor.data = Is(type, Type::kDouble) ? ToBytes(doubles) : ToBytes(floats);
    } else {
      tensor.data = Narrow(integers, SizeOf(tensor.type));
    }
    // Most weights are copied into another layout at once, so the earlier ones are done with.
    file_.ReleasePages(raw.size());
    Require(tensor.constant(), "it holds no data");
    Validate(tensor);
    return tensor;
  });
}

void TensorReader::OpenExternalData(ByteView message) {
  if (Is(FindInteger(message, schema::TensorProto::kDataLocation), schema::DataLocation::kExternal))
    Read(message);
}

SharedBytes TensorReader::External(const std::map<std::string_view, std::string_view>& entries) {
  Require(entries.contains("location"), "it does not say where its data is");
  const SourceFile& file = file_.Beside(std::string(entries.at("location")));
  const ByteView all = file.contents();
  if (data_files_.insert(&file).second) builder_.Allow(all.size());
  const auto number = [&](const char* key, size_t value) {
    if (!entries.contains(key)) return value;
    const std::string_view text = entries.at(key);
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    Require(error == std::errc() && end == text.end(), "its {} is no number", key);
    return value;
  };
  const size_t offset = number("offset", 0), length = number("length", all.size() - offset);
  Require(offset <= all.size() && length <= all.size() - offset, "its data file {} is truncated",
          ImportName(entries.at("location")));
  builder_.Spend(length);
  return file.contents().Share(all.subspan(offset, length));
}

}  // namespace rocket::onnx
