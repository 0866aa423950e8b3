// SPDX-License-Identifier: MIT
#include "userspace/frontends/gguf/gguf.h"

#include <algorithm>
#include <map>
#include <optional>

#include "userspace/base/error.h"
#include "userspace/frontends/builder.h"

namespace rocket {
namespace {

// The largest published models have a few thousand tensors, and about a hundred keys.
constexpr uint64_t kMaxEntries = 1 << 16;
constexpr uint64_t kMaxSize = 1 << 20, kMaxHeads = 1 << 12;

enum ValueType : uint32_t { kFloat = 6, kString = 8, kArray = 9, kDouble = 12 };

class GgufReader {
 public:
  explicit GgufReader(ByteView file) : rest_(file) {}

  ByteView Take(uint64_t count, size_t each = 1) {
    Require(count <= rest_.size() / each, "the GGUF file is truncated");
    const ByteView taken = rest_.first(count * each);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  template <typename T>
  T Next() {
    return Load<T>(Take(sizeof(T)), 0);
  }
  std::string_view Text() { return AsText(Take(Next<uint64_t>())); }

  // Reads `count` values, and returns the largest of them if they are whole numbers.
  std::optional<uint64_t> Values(uint32_t type, uint64_t count) {
    constexpr size_t kSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    Require(type < std::size(kSizes) && type != kArray,
            "a value has the type {}, which is unknown there", type);
    for (uint64_t i = 0; type == kString && i < count; ++i) Text();
    if (type == kString) return std::nullopt;
    const ByteView bytes = Take(count, kSizes[type]);
    if (type == kFloat || type == kDouble) return std::nullopt;
    uint64_t largest = 0;
    for (size_t at = 0; at < bytes.size(); at += kSizes[type]) {
      uint64_t value = 0;
      std::memcpy(&value, &bytes[at], kSizes[type]);
      largest = std::max(largest, value);
    }
    return largest;
  }

 private:
  ByteView rest_;
};

class Metadata {
 public:
  Metadata(GgufReader& reader, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
      const std::string_view key = reader.Text();
      auto type = reader.Next<uint32_t>();
      if (key == "general.architecture" && type == kString) {
        architecture = ImportName(reader.Text());
        continue;
      }
      const bool array = type == kArray;
      if (array) type = reader.Next<uint32_t>();
      if (const auto number = reader.Values(type, array ? reader.Next<uint64_t>() : 1))
        numbers[std::string(key)] = *number;
    }
  }

  int64_t Size(const char* name, uint64_t most, std::optional<int64_t> otherwise = {}) const {
    const std::string key = architecture + "." + name;
    const auto found = numbers.find(key);
    Require(found != numbers.end() || otherwise,
            "it has no {}, so it is no transformer that can be modelled", key);
    if (found == numbers.end()) return *otherwise;
    Require(found->second > 0 && found->second <= most, "its {} is {}, and not 1 to {}", key,
            found->second, most);
    return found->second;
  }

  std::string architecture;
  std::map<std::string, uint64_t> numbers;
};

// Returns a name that the matrices have in common which multiply the same rows.
std::string GroupName(std::string_view name) {
  const std::pair<std::string_view, const char*> kSharers[] = {
      {"attn_k.weight", "attn_q.weight"},
      {"attn_v.weight", "attn_q.weight"},
      {"ffn_up.weight", "ffn_gate.weight"}};
  for (const auto& [own, first] : kSharers) {
    if (name.ends_with(own)) return std::string(name.substr(0, name.size() - own.size())) + first;
  }
  return std::string(name);
}

}  // namespace

bool LooksLikeGguf(ByteView file) { return AsText(file).starts_with("GGUF"); }

bool IsPackedType(int type) {
  // These are F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K to Q6_K, IQ3_XXS, IQ3_S, IQ4_NL, IQ4_XS
  // and MXFP4.
  constexpr int kTypes[] = {1, 30, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 18, 21, 20, 23, 39};
  return std::ranges::count(kTypes, type) > 0;
}

LanguageModel ReadGguf(ByteView file) {
  Require(LooksLikeGguf(file), "it is no GGUF file");
  GgufReader reader(file.subspan(4));
  const auto version = reader.Next<uint32_t>();
  Require(version == 2 || version == 3, "it is a GGUF file of version {}, and not of 2 or 3",
          version);
  const auto tensors = reader.Next<uint64_t>(), keys = reader.Next<uint64_t>();
  Require(std::max(tensors, keys) <= kMaxEntries, "it has over {} tensors or keys", kMaxEntries);
  Metadata metadata(reader, keys);
  Require(metadata.numbers["split.count"] <= 1,
          "it is one part of a model; llama-gguf-split can merge them");

  std::map<std::string, LanguageModel::Group> groups;
  std::optional<LanguageModel::Matrix> head;
  for (uint64_t i = 0; i < tensors; ++i) {
    const std::string_view name = reader.Text();
    const auto rank = reader.Next<uint32_t>();
    const ByteView sizes = reader.Take(rank, sizeof(uint64_t));
    const auto type = reader.Next<int32_t>();
    reader.Next<uint64_t>();
    const bool logits = name == "output.weight" || (name == "token_embd.weight" && !head);
    if (rank < 2 || !name.ends_with(".weight") || !(logits || name.starts_with("blk."))) continue;
    Require(rank == 2,
            "{} holds several matrices, as a mixture of experts does, which is not modelled",
            ImportName(name));
    const auto depth = Load<uint64_t>(sizes, 0), columns = Load<uint64_t>(sizes, 8);
    Require(std::min(depth, columns) > 0 && std::max(depth, columns) <= kMaxSize,
            "a size of {} is not 1 to {}", ImportName(name), kMaxSize);
    const LanguageModel::Matrix matrix{static_cast<int>(depth), static_cast<int>(columns),
                                       IsPackedType(type)};
    if (logits) {
      head = matrix;
    } else {
      groups[fmt::format("{} {}", GroupName(name), depth)].push_back(matrix);
    }
  }
  Require(head && !groups.empty(), "it has no layers or no embedding, so it is no language model");

  const int64_t layers = metadata.Size("block_count", kMaxHeads),
                heads = metadata.Size("attention.head_count", kMaxHeads),
                usual = metadata.Size("embedding_length", kMaxSize) / heads,
                width = metadata.Size("attention.key_length", kMaxSize, usual) +
                        metadata.Size("attention.value_length", kMaxSize, usual);
  return {metadata.architecture,
          Transformed(groups, [](const auto& named) { return named.second; }),
          *head,
          layers * metadata.Size("attention.head_count_kv", kMaxHeads, heads) * width,
          layers * heads * width,
          layers * heads};
}

}  // namespace rocket
