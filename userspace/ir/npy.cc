// SPDX-License-Identifier: MIT
#include "userspace/ir/npy.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string_view>

#include "userspace/base/error.h"
#include "userspace/base/half.h"

namespace rocket {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
constexpr size_t kDataAlignment = 64;

// Returns a type's code without its byte order, such as "f4" for float32.
std::string Code(DataType type) { return Name(type)[0] + std::to_string(SizeOf(type)); }

// This type holds every value of every element type exactly, on x86-64 and arm64.
using Number = long double;

// A type that arrays can be converted from and to.
struct Element {
  std::string_view code;
  const char* name;
  size_t size;
  Number (*load)(ByteView data, size_t index);
  // Returns false if the type cannot come near the value.
  bool (*store)(ByteSpan data, size_t index, Number value);

  bool is_float() const { return code[0] == 'f'; }
};

template <typename T>
constexpr Element Native(std::string_view code, const char* name) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  return {code, name, sizeof(T),
          [](ByteView data, size_t index) -> Number {
            return static_cast<T>(Load<Stored>(data, index * sizeof(T)));
          },
          [](ByteSpan data, size_t index, Number value) {
            using Limits = std::numeric_limits<T>;
            if (Limits::is_integer && !(value >= Limits::min() && value <= Limits::max()))
              return false;
            Store(data, index * sizeof(T), static_cast<T>(value));
            return true;
          }};
}

constexpr Element kHalfElement{
    "f2", "float16", 2,
    [](ByteView data, size_t index) -> Number { return FromHalf(Load<uint16_t>(data, index * 2)); },
    [](ByteSpan data, size_t index, Number value) {
      Store(data, index * 2, ToHalf(value));
      return true;
    }};

constexpr Element kElements[] = {Native<bool>("b1", "bool"),       Native<int8_t>("i1", "int8"),
                                 Native<int16_t>("i2", "int16"),   Native<int32_t>("i4", "int32"),
                                 Native<int64_t>("i8", "int64"),   Native<uint8_t>("u1", "uint8"),
                                 Native<uint16_t>("u2", "uint16"), Native<uint32_t>("u4", "uint32"),
                                 Native<uint64_t>("u8", "uint64"), Native<float>("f4", "float32"),
                                 Native<double>("f8", "float64"),  kHalfElement};

const Element& ElementOf(std::string_view code) {
  const Element* const found = std::ranges::find(kElements, code, &Element::code);
  Require(found != std::end(kElements), "its type is '{}'", code.substr(0, 16));
  return *found;
}

Bytes Converted(ByteView data, const Element& from, const Element& to) {
  const size_t count = data.size() / from.size;
  const bool may_round = from.is_float() && to.is_float();
  Bytes result(count * to.size);
  for (size_t i = 0; i < count; ++i) {
    const Number value = from.load(data, i);
    if (to.store(result, i, value)) {
      const Number kept = to.load(result, i);
      if (may_round ? std::isinf(kept) == std::isinf(value) : kept == value) continue;
    }
    Fail(ErrorKind::kInput, "its type is {}, and {} cannot hold element {}, which is {}", from.name,
         to.name, i,
         from.is_float() ? fmt::format("{}", static_cast<double>(value))
                         : fmt::format("{:.0f}", value));
  }
  return result;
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
    // Python 2 wrote an L after each size.
    text.remove_prefix(std::min(text.find_first_not_of(", L"), text.size()));
    if (text.empty()) return shape;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    Require(error == std::errc() && shape.back() >= 0, "its .npy header has a malformed shape");
    text.remove_prefix(end - text.begin());
  }
}

Shape WithoutLeadingOnes(const Shape& shape) {
  return {std::find_if(shape.begin(), shape.end(), [](int size) { return size != 1; }),
          shape.end()};
}

// np.save() writes a transposed array with its first axis moving fastest.
Bytes ToRowMajor(ByteView data, const Shape& shape, size_t element) {
  Bytes result(data.size());
  for (size_t to = 0; to < data.size() / element; ++to) {
    size_t from = 0;
    size_t rest = to;
    for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
      from = from * *size + rest % *size;
      rest /= *size;
    }
    std::copy_n(&data[from * element], element, &result[to * element]);
  }
  return result;
}

}  // namespace

bool IsNpy(ByteView file) { return AsText(file).starts_with(kMagic); }

NpyHeader ReadNpyHeader(ByteView file) {
  Require(file.size() >= kLengthOffset + 4, "its .npy header is cut short");
  const int version = file[kMagic.size()];
  Require(version >= 1 && version <= 3, "it has the unknown .npy version {}", version);
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  const size_t length =
      version == 1 ? Load<uint16_t>(file, kLengthOffset) : Load<uint32_t>(file, kLengthOffset);
  Require(length <= file.size() - start, "its .npy header is cut short");
  const std::string_view header = AsText(file.subspan(start, length));

  std::string_view code = ValueOf(header, "descr");
  Require(!code.starts_with('['), "it holds records, not numbers");
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  return {std::string(code.substr(0, code.find_first_of("'\""))), big_endian,
          ValueOf(header, "fortran_order").starts_with("True"),
          ParseShape(ValueOf(header, "shape")), start + length};
}

Bytes DecodeNpy(ByteView file, const Tensor& tensor) {
  const NpyHeader header = ReadNpyHeader(file);
  const Element &from = ElementOf(header.code), &to = ElementOf(Code(tensor.type));
  Require(&from == &to || !tensor.quantised(),
          "its type is {}, which could hold real values or quantised ones; save the quantised ones "
          "as {}",
          from.name, to.name);
  Require(WithoutLeadingOnes(header.shape) == WithoutLeadingOnes(tensor.shape), "its shape is {}",
          Describe(header.shape));

  const ByteView stored = file.subspan(header.size);
  Require(stored.size() == tensor.elements() * from.size, "it holds {} bytes of data, not {}",
          stored.size(), tensor.elements() * from.size);
  Bytes data = header.column_major ? ToRowMajor(stored, tensor.shape, from.size) : ToBytes(stored);
  for (auto at = data.begin(); header.big_endian && at != data.end(); at += from.size) {
    std::reverse(at, at + from.size);
  }
  if (&from == &to) return data;
  return Converted(data, from, to);
}

Bytes EncodeNpy(const Tensor& tensor, ByteView data) {
  std::string sizes;
  for (const int size : tensor.shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format(
      "{}\x01{}..{{'descr': '{}{}', 'fortran_order': False, "
      "'shape': ({})}}",
      kMagic, '\0', SizeOf(tensor.type) == 1 ? '|' : '<', Code(tensor.type), sizes);
  text.resize(RoundUp(text.size() + 1, kDataAlignment), ' ');
  text.back() = '\n';
  Bytes file = ToBytes(text);
  Store<uint16_t>(file, kLengthOffset, file.size() - kLengthOffset - 2);
  file.insert(file.end(), data.begin(), data.end());
  return file;
}

}  // namespace rocket
