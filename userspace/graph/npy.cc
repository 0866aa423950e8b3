// SPDX-License-Identifier: MIT
#include "userspace/graph/npy.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "userspace/base/error.h"

namespace rocket {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
constexpr size_t kDataAlignment = 64;

// A type's code without its byte order, such as "f4".
std::string Code(DataType type) {
  const char kind = type == DataType::kFloat32 ? 'f' : type == DataType::kUint8 ? 'u' : 'i';
  return kind + std::to_string(SizeOf(type));
}

// As NumPy prints the common ones.
std::string TypeName(std::string_view code) {
  for (const auto& [kind, name] : {std::pair{'f', "float"}, {'i', "int"}, {'u', "uint"}}) {
    if (code.size() == 2 && code[0] == kind) return name + std::to_string((code[1] - '0') * 8);
  }
  return fmt::format("'{}'", code);
}

// The header is a Python dictionary. Returns it from the start of the value for `key`.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t at =
      header.find_first_not_of("'\": ", std::min(header.find(key), header.size()) + key.size());
  Require(at != std::string_view::npos, "its .npy header has no '{}'", key);
  return header.substr(at);
}

Shape ParseShape(std::string_view text) {
  Require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "its .npy header has a malformed shape");
  text = text.substr(1, text.find(')') - 1);
  Shape shape;
  while (true) {
    // Python 2 wrote 3L.
    text.remove_prefix(std::min(text.find_first_not_of(", L"), text.size()));
    if (text.empty()) return shape;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    Require(error == std::errc(), "its .npy header has a malformed shape");
    text.remove_prefix(end - text.begin());
  }
}

Shape WithoutLeadingOnes(const Shape& shape) {
  return {std::find_if(shape.begin(), shape.end(), [](int size) { return size != 1; }),
          shape.end()};
}

// np.save() writes a transposed array with its first axis moving fastest.
Bytes ToRowMajor(ByteView data, const Tensor& tensor) {
  const size_t element = SizeOf(tensor.type);
  Bytes result(data.size());
  for (size_t to = 0; to < data.size() / element; ++to) {
    size_t from = 0;
    size_t rest = to;
    for (auto size = tensor.shape.rbegin(); size != tensor.shape.rend(); ++size) {
      from = from * *size + rest % *size;
      rest /= *size;
    }
    std::copy_n(&data[from * element], element, &result[to * element]);
  }
  return result;
}

}  // namespace

bool IsNpy(ByteView file) { return AsText(file).starts_with(kMagic); }

Bytes DecodeNpy(ByteView file, const Tensor& tensor) {
  Require(file.size() >= kLengthOffset + 4, "its .npy header is cut short");
  const int version = file[kMagic.size()];
  Require(version >= 1 && version <= 3, "it has the unknown .npy version {}", version);
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  const size_t length =
      version == 1 ? Load<uint16_t>(file, kLengthOffset) : Load<uint32_t>(file, kLengthOffset);
  Require(length <= file.size() - start, "its .npy header is cut short");
  const std::string_view header = AsText(file.subspan(start, length));

  std::string_view code = ValueOf(header, "descr");
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  code = code.substr(0, code.find_first_of("'\""));
  Require(code == Code(tensor.type), "its type is {}", TypeName(code));
  const Shape shape = ParseShape(ValueOf(header, "shape"));
  Require(WithoutLeadingOnes(shape) == WithoutLeadingOnes(tensor.shape), "its shape is {}",
          Describe(shape));

  const ByteView stored = file.subspan(start + length);
  Require(stored.size() == tensor.bytes(), "it holds {} bytes of data, not {}", stored.size(),
          tensor.bytes());
  Bytes data = ValueOf(header, "fortran_order").starts_with("True") ? ToRowMajor(stored, tensor)
                                                                    : ToBytes(stored);
  for (auto at = data.begin(); big_endian && at != data.end(); at += SizeOf(tensor.type)) {
    std::reverse(at, at + SizeOf(tensor.type));
  }
  return data;
}

Bytes EncodeNpy(const Tensor& tensor, ByteView data) {
  std::string sizes;
  for (const int size : tensor.shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format(
      "{}\x01{}..{{'descr': '{}{}', 'fortran_order': False, "
      "'shape': ({})}}",
      kMagic, '\0', IsEightBit(tensor.type) ? '|' : '<', Code(tensor.type), sizes);
  text.resize(RoundUp(text.size() + 1, kDataAlignment), ' ');
  text.back() = '\n';
  Bytes file = ToBytes(text);
  Store<uint16_t>(file, kLengthOffset, file.size() - kLengthOffset - 2);
  file.insert(file.end(), data.begin(), data.end());
  return file;
}

}  // namespace rocket
