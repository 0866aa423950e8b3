// SPDX-License-Identifier: MIT
// Reads the fields of protobuf messages, and fails on a damaged one.
#pragma once

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "userspace/base/bytes.h"
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/fields.h"

namespace rocket::onnx {

inline constexpr char kDamaged[] = "the ONNX model is truncated or damaged";

// The field at which a reader stands. protozero leaves checking its wire type to the caller.
class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

  bool taken() const { return taken_; }
  bool Is(auto number) const { return schema::Is(reader_.tag(), number); }

  int64_t Integer() { return Take(Wire::varint).get_int64(); }

  ByteView View() {
    const protozero::data_view view = Take(Wire::length_delimited).get_view();
    return {reinterpret_cast<const uint8_t*>(view.data()), view.size()};
  }

  std::string_view Text() { return AsText(View()); }

  // A list may be packed or not.
  void AppendTo(std::vector<int64_t>& list) {
    if (reader_.wire_type() == Wire::varint) return list.push_back(Integer());
    for (const int64_t value : Take(Wire::length_delimited).get_packed_int64()) {
      list.push_back(value);
    }
  }

  template <typename Stored>
  void AppendTo(std::vector<Stored>& list) {
    if (reader_.wire_type() != Wire::length_delimited) {
      return list.push_back(sizeof(Stored) == 4 ? Take(Wire::fixed32).get_float()
                                                : Take(Wire::fixed64).get_double());
    }
    const ByteView packed = View();
    Require(packed.size() % sizeof(Stored) == 0, kDamaged);
    for (size_t at = 0; at < packed.size(); at += sizeof(Stored))
      list.push_back(Load<Stored>(packed, at));
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& Take(Wire type) {
    Require(reader_.wire_type() == type, kDamaged);
    taken_ = true;
    return reader_;
  }

  protozero::pbf_reader& reader_;
  bool taken_ = false;
};

template <typename Visit>
void ForEachField(ByteView message, Visit visit) {
  try {
    protozero::pbf_reader reader(AsText(message).data(), message.size());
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

}  // namespace rocket::onnx
