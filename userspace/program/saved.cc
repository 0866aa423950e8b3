// SPDX-License-Identifier: MIT
#include "userspace/program/saved.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "userspace/base/checksum.h"
#include "userspace/base/json.h"
#include "userspace/ir/ops/all.h"
#include "userspace/program/check_loaded.h"
#include "userspace/program/saved_fields.h"

namespace rocket {
namespace {

using saved::Tag;

constexpr std::string_view kMagic = "\x89RKTPRG\n";
constexpr uint32_t kVersion = 6;
// These are the offsets of the header's fields, and its size.
constexpr size_t kVersionAt = 8, kChecksumAt = 12, kTextSizeAt = 16, kDataSizeAt = 24,
                 kHeaderBytes = 32;
constexpr size_t kMaxTextBytes = size_t{128} << 20;

template <typename T, template <typename...> class Template>
constexpr bool kIsA = false;
template <template <typename...> class Template, typename... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

// These lists go into the data, and the text says where.
template <typename T>
constexpr bool kIsBulk = std::is_same_v<T, Bytes> || std::is_same_v<T, SharedBytes> ||
                         std::is_same_v<T, std::vector<uint64_t>> ||
                         std::is_same_v<T, std::vector<float>> || std::is_same_v<T, RowScales>;

class Writer {
 public:
  template <typename T>
  Json Write(const T& value) {
    if constexpr (kIsBulk<T>) {
      const ByteView bytes(reinterpret_cast<const uint8_t*>(value.data()),
                           value.size() * sizeof(value[0]));
      data.push_back(bytes);
      size += bytes.size();
      return Json::array({size - bytes.size(), bytes.size()});
    } else if constexpr (std::is_floating_point_v<T>) {
      return std::isfinite(value) ? Json(value)
                                  : Json(std::isnan(value) ? "nan"
                                         : value > 0       ? "inf"
                                                           : "-inf");
    } else if constexpr (std::is_integral_v<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return Printable(value);
    } else if constexpr (std::is_enum_v<T>) {
      return Names(Tag<T>()).at(static_cast<size_t>(value));
    } else if constexpr (kIsA<T, std::optional> || std::is_same_v<T, Subgraph>) {
      return value ? Write(*value) : Json();
    } else if constexpr (kIsA<T, std::pair>) {
      return Json::array({Write(value.first), Write(value.second)});
    } else if constexpr (kIsA<T, std::vector> || kIsA<T, std::map>) {
      Json list = Json::array();
      for (const auto& entry : value) list.push_back(Write(entry));
      return list;
    } else if constexpr (std::is_same_v<T, OpKind>) {
      const auto write = [this](const auto& op) {
        Json object = this->Write(op);
        object["kind"] = op.kSavedName;
        return object;
      };
      return Visit(write, value);
    } else if constexpr (kIsA<T, std::variant>) {
      static_assert(Names(Tag<T>()).size() == std::variant_size_v<T>);
      Json object = std::visit([this](const auto& held) { return this->Write(held); }, value);
      object["kind"] = Names(Tag<T>())[value.index()];
      return object;
    } else {
      Json object = Json::object();
      saved::Fields(value, [&](const char* name, const auto& member, uint32_t = 1) {
        object[name] = this->Write(member);
      });
      return object;
    }
  }

  std::vector<ByteView> data;
  size_t size = 0;
};

class Reader {
 public:
  Reader(uint32_t version, SharedBytes data)
      : version_(version), data_(std::move(data)), left_(data_.size()) {}

  template <typename T>
  void Read(const Json& json, const char* what, T& value) {
    if constexpr (kIsBulk<T>) {
      const size_t offset = Number(json.at(0), what, 0, data_.size());
      const size_t size = Number(json.at(1), what, 0, std::min(data_.size() - offset, left_));
      Require(size % sizeof(value[0]) == 0, "{} has a part of an element", what);
      left_ -= size;
      if constexpr (std::is_same_v<T, SharedBytes>) {
        value = data_.Share(ByteView(data_).subspan(offset, size));
      } else {
        value.resize(size / sizeof(value[0]));
        if (size > 0) std::memcpy(value.data(), &data_[offset], size);
      }
    } else if constexpr (std::is_floating_point_v<T>) {
      const double real = json == "nan"    ? NAN
                          : json == "inf"  ? HUGE_VAL
                          : json == "-inf" ? -HUGE_VAL
                                           : json.get<double>();
      Require(!std::isfinite(real) || std::abs(real) <= std::numeric_limits<T>::max(),
              "{} is too large", what);
      value = real;
    } else if constexpr (std::is_same_v<T, bool>) {
      value = json.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      // No field of 64 bits is negative, and sums of them must not overflow.
      const bool wide = sizeof(T) == 8;
      value = Number(json, what, wide ? 0 : std::numeric_limits<T>::min(),
                     wide ? int64_t{1} << 44 : std::numeric_limits<T>::max());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = Printable(json.get<std::string>());
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(IndexOf<T>(json, what));
    } else if constexpr (kIsA<T, std::optional>) {
      if (!json.is_null()) Read(json, what, value.emplace());
    } else if constexpr (std::is_same_v<T, Subgraph>) {
      // The parser's limit on nesting bounds this recursion.
      Graph graph;
      Read(json, what, graph);
      value = MakeSubgraph(std::move(graph));
    } else if constexpr (kIsA<T, std::vector>) {
      Require(json.is_array(), "{} must be a list", what);
      for (const Json& entry : json) Read(entry, what, value.emplace_back());
    } else if constexpr (kIsA<T, std::map>) {
      Require(json.is_array(), "{} must be a list", what);
      for (const Json& entry : json)
        Read(entry.at(1), what, value[Number(entry.at(0), what, 0, INT32_MAX)]);
    } else if constexpr (std::is_same_v<T, OpKind>) {
      value = Named(kAllOps, json.at("kind").get<std::string>(), what);
      Visit([&](auto& op) { this->Read(json, what, op); }, value);
    } else if constexpr (kIsA<T, std::variant>) {
      Become(value, IndexOf<T>(json.at("kind"), what),
             std::make_index_sequence<std::variant_size_v<T>>());
      std::visit([&](auto& held) { this->Read(json, what, held); }, value);
    } else {
      saved::Fields(value, [&](const char* name, auto& member, uint32_t since = 1) {
        if (since == saved::kOptional ? json.contains(name) : since <= version_)
          this->Read(json.at(name), name, member);
      });
    }
  }

 private:
  template <typename T>
  static size_t IndexOf(const Json& json, const char* what) {
    const auto names = Names(Tag<T>());
    const std::string name = json.get<std::string>();
    const size_t index = std::find(names.begin(), names.end(), name) - names.begin();
    Require(index < names.size(), "{} is the unknown '{}'", what, Printable(name.substr(0, 64)));
    return index;
  }

  template <typename... Ops>
  static OpKind Named(OpList<Ops...> /*list*/, const std::string& name, const char* what) {
    OpKind kind;
    const bool known = ((name == Ops::kSavedName && (kind = Ops(), true)) || ...);
    Require(known, "{} is the unknown '{}'", what, Printable(name.substr(0, 64)));
    return kind;
  }

  template <typename Variant, size_t... kIndices>
  static void Become(Variant& variant, size_t index, std::index_sequence<kIndices...>) {
    ((index == kIndices ? void(variant.template emplace<kIndices>()) : void()), ...);
  }

  uint32_t version_;
  SharedBytes data_;
  size_t left_;  // This keeps lists from multiplying the data by sharing it.
};

}  // namespace

bool IsSavedProgram(ByteView file) { return AsText(file).starts_with(kMagic); }

void SealProgram(ByteSpan file) {
  if (file.size() >= kHeaderBytes) Store(file, kChecksumAt, Crc32(file.subspan(kTextSizeAt)));
}

Bytes EncodeProgram(const Program& program) {
  Writer writer;
  Json json = writer.Write(program);
  json["chip"] = program.chip->name;
  const std::string text = json.dump();
  if (text.size() > kMaxTextBytes) {
    Fail(ErrorKind::kUnsupported, "the saved Program's description would pass the limit of {} MiB",
         kMaxTextBytes >> 20);
  }
  Bytes file(kHeaderBytes + text.size() + writer.size);
  std::ranges::copy(kMagic, file.begin());
  Store(file, kVersionAt, kVersion);
  Store<uint64_t>(file, kTextSizeAt, text.size());
  Store<uint64_t>(file, kDataSizeAt, writer.size);
  uint8_t* end = std::copy(text.begin(), text.end(), file.data() + kHeaderBytes);
  for (const ByteView part : writer.data) end = CopyBytes(part, end);
  SealProgram(file);
  return file;
}

Program DecodeProgram(const SharedBytes& contents, DecoderLookup decoders, bool intact) {
  const ByteView file = contents;
  Require(IsSavedProgram(file), "it is no saved Program");
  Require(file.size() >= kHeaderBytes, "the saved Program is truncated");
  const auto version = Load<uint32_t>(file, kVersionAt);
  if (version < 1 || version > kVersion) {
    Fail(ErrorKind::kUnsupported,
         "it is a Program of format {}, and this release reads formats 1 to {}", version, kVersion);
  }
  const ByteView body = file.subspan(kHeaderBytes);
  const auto text_size = Load<uint64_t>(file, kTextSizeAt),
             data_size = Load<uint64_t>(file, kDataSizeAt);
  Require(text_size <= body.size() && data_size <= body.size() - text_size,
          "the saved Program is truncated");
  Require(text_size + data_size == body.size() &&
              (intact || Load<uint32_t>(file, kChecksumAt) == Crc32(file.subspan(kTextSizeAt))),
          "the saved Program is damaged: its checksum is wrong");
  Require(text_size <= kMaxTextBytes, "its description passes the limit of {} MiB",
          kMaxTextBytes >> 20);
  const Json json = ParseJson("its description", body.first(text_size));
  Program program;
  ReadingJson("its description", [&] {
    const std::string chip = json.at("chip");
    program.chip = hw::FindChip(chip);
    if (program.chip == nullptr) {
      Fail(ErrorKind::kUnsupported, "it was compiled for the {}, not for the {}",
           Printable(chip.substr(0, 64)), hw::ChipNames());
    }
    Reader(version, contents.Share(body.subspan(text_size))).Read(json, "the Program", program);
  });
  for (StagedMatmul& matmul : program.matmuls)
    matmul.layout.plain = program.chip->habits.plain_products;
  CheckLoaded(program, decoders);
  return program;
}

}  // namespace rocket
