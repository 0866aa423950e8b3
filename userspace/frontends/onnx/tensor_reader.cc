// SPDX-License-Identifier: MIT
// ONNX's element types, and the tensors that a file stores.
#include <bit>
#include <charconv>
#include <cstring>

#include "userspace/base/derived.h"
#include "userspace/frontends/onnx/file.h"
#include "userspace/frontends/onnx/protobuf.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

using Type = schema::DataType;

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

// Reads the data of a tensor that lists its elements, where most give their bytes.
Bytes ListedData(ByteView message, int64_t type) {
  using S = schema::TensorProto;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kInt32Data) || field.Is(S::kInt64Data) || field.Is(S::kUint64Data))
      field.AppendTo(integers);
    if (field.Is(S::kFloatData)) field.AppendTo(floats);
    if (field.Is(S::kDoubleData)) field.AppendTo(doubles);
  });
  if (Is(type, Type::kFloat)) return ToBytes(floats);
  if (Is(type, Type::kDouble)) return ToBytes(doubles);
  return Narrow(integers, DivideUp(BitsOf(type), 8));
}

}  // namespace

DataType ImportType(int64_t type) { return Known(type).held; }

int BitsOf(int64_t type) { return Known(type).bits; }

int64_t DeclaredType(ByteView tensor) {
  return FindInteger(tensor, schema::TensorProto::kDataType);
}

Tensor TensorReader::Read(ByteView message) {
  using S = schema::TensorProto;
  std::vector<int64_t> sizes;
  std::map<std::string_view, std::string_view> external;
  SharedBytes raw;
  builder_.Spend(message.size());
  ForEachField(message, [&](Field& field) {
    if (field.Is(S::kDims)) field.AppendTo(sizes);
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
    const auto listed = [&] { return ListedData(message, type); };
    tensor.data = raw.empty() ? Derive(file_.contents().Share(message), "listed", listed) : raw;
    if (const size_t bits = BitsOf(type); bits < 8 * SizeOf(tensor.type)) {
      tensor.data = Derive(tensor.data, fmt::format("{} of type {}", tensor.elements(), type),
                           [&] { return Widened(tensor, tensor.data, bits); });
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
