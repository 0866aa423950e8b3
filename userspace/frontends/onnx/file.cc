// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/file.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <protozero/pbf_reader.hpp>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/frontends/onnx/functions.h"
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

Bytes Narrow(const std::vector<int64_t>& values, size_t width) {
  Bytes data(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&data[i * width], &values[i], width);
  return data;
}

struct KnownType {
  Type type;
  DataType held;
  int bits;
};

const KnownType& Known(int64_t type) {
  static constexpr KnownType kKnown[] = {
      {Type::kFloat, DataType::kFloat32, 32},    {Type::kFloat16, DataType::kFloat32, 16},
      {Type::kBfloat16, DataType::kFloat32, 16}, {Type::kDouble, DataType::kFloat64, 64},
      {Type::kBool, DataType::kBool, 8},         {Type::kInt2, DataType::kInt8, 2},
      {Type::kUint2, DataType::kUint8, 2},       {Type::kInt4, DataType::kInt8, 4},
      {Type::kUint4, DataType::kUint8, 4},       {Type::kInt8, DataType::kInt8, 8},
      {Type::kUint8, DataType::kUint8, 8},       {Type::kInt16, DataType::kInt16, 16},
      {Type::kUint16, DataType::kUint16, 16},    {Type::kInt32, DataType::kInt32, 32},
      {Type::kUint32, DataType::kUint32, 32},    {Type::kInt64, DataType::kInt64, 64},
      {Type::kUint64, DataType::kUint64, 64}};
  for (const KnownType& known : kKnown) {
    if (Is(type, known.type)) return known;
  }
  Fail(ErrorKind::kUnsupported,
       "ONNX type {} is not bool, an integer, float16, bfloat16, float or double", type);
}

// Makes the data of `tensor` from elements of fewer bits: bfloat16, or several integers in a byte.
Bytes Widened(const Tensor& tensor, ByteView stored, size_t bits) {
  const size_t size = DivideUp(tensor.elements() * bits, 8);
  Require(stored.size() == size, "it holds {} bytes, not {}", stored.size(), size);
  if (bits == 16) {
    return Generate(tensor, [&](size_t i) {
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(stored, 2 * i)} << 16);
    });
  }
  const int sign = IsUnsigned(tensor.type) ? 0 : 1 << (bits - 1);
  return Generate(tensor, [&](size_t i) {
    const int code = stored[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    return (code ^ sign) - sign;
  });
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
  ForEachField(file, [&](Field& field) {
    if (field.Is(schema::ModelProto::kOpsetImport)) ParseOpset(field.View(), model);
  });
  Functions functions;
  ForEachField(file, [&](Field& field) {
    if (!field.Is(schema::ModelProto::kFunctions)) return;
    Function function = ParseFunction(field.View(), builder, model);
    const std::string name = function.signature.type;
    functions[name] = std::move(function);
  });
  const std::optional<ByteView> graph = Find(file, schema::ModelProto::kGraph);
  if (!graph || model.opset == 0) Fail(ErrorKind::kInput, kDamaged);
  model.graph = ParseGraph(*graph, builder, 0);
  if (!functions.empty()) InlineFunctions(functions, model, builder);
  return model;
}

DataType ImportType(int64_t type) { return Known(type).held; }

int BitsOf(int64_t type) { return Known(type).bits; }

int64_t DeclaredType(ByteView tensor) {
  return FindInteger(tensor, schema::TensorProto::kDataType);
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
    if (field.Is(S::kInt32Data) || field.Is(S::kInt64Data) || field.Is(S::kUint64Data))
      field.AppendTo(integers);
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
    const int64_t type = DeclaredType(message);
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
      tensor.data = Narrow(integers, DivideUp(BitsOf(type), 8));
    }
    if (const size_t bits = BitsOf(type); bits < 8 * SizeOf(tensor.type))
      tensor.data = Widened(tensor, tensor.data, bits);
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
