// SPDX-License-Identifier: MIT
// ONNX keeps class names in a property, and TFLite in a zip archive at the end of the file.
#include "tools/cli/embedded_labels.h"

#include <zlib.h>

#include "userspace/frontends/onnx/onnx.h"
#include "userspace/frontends/onnx/protobuf.h"

namespace rocket::cli {
namespace {

constexpr size_t kMostLabelBytes = size_t{16} << 20;

// Turns a dictionary such as {0: 'cat', 1: 'dog'}, in Python's form or JSON's, into numbered lines.
std::string DictionaryLines(std::string_view text) {
  std::string lines;
  char quote = 0;
  for (size_t at = text.find('{'); at < text.size() && (quote != 0 || text[at] != '}'); ++at) {
    const char letter = text[at];
    if (quote != 0 && letter == '\\' && at + 1 < text.size() &&
        std::string_view("\\'\"").find(text[at + 1]) != std::string_view::npos) {
      lines += text[++at];
      continue;
    }
    if (letter == quote || (quote == 0 && (letter == '\'' || letter == '"'))) quote ^= letter;
    lines += quote == 0 && letter == ',' ? '\n' : letter;
  }
  return lines;
}

std::vector<std::string> OnnxLists(ByteView model) {
  using Entry = onnx::schema::StringStringEntryProto;
  std::vector<std::string> lists;
  onnx::ForEachField(model, [&](onnx::Field& field) {
    if (!field.Is(onnx::schema::ModelProto::kMetadataProps)) return;
    const ByteView entry = field.View();
    if (onnx::FindText(entry, Entry::kKey) == "names")
      lists.push_back(DictionaryLines(onnx::FindText(entry, Entry::kValue)));
  });
  return lists;
}

// Returns the contents of a member of a zip archive. `entry` is its place in the directory.
std::string ZipMember(ByteView file, size_t entry) {
  constexpr size_t kHeaderBytes = 30;
  const size_t packed = Load<uint32_t>(file, entry + 20), size = Load<uint32_t>(file, entry + 24);
  size_t at = Load<uint32_t>(file, entry + 42);
  if (at + kHeaderBytes > file.size() || std::max(packed, size) > kMostLabelBytes) return "";
  at += kHeaderBytes + Load<uint16_t>(file, at + 26) + Load<uint16_t>(file, at + 28);
  if (at + packed >= file.size()) return "";
  const std::string_view stored = AsText(file).substr(at, packed);
  if (Load<uint16_t>(file, entry + 10) == 0) return std::string(stored);
  std::string text(size, 0);
  z_stream stream{.next_in = const_cast<uint8_t*>(&file[at]),
                  .avail_in = static_cast<uInt>(packed),
                  .next_out = reinterpret_cast<uint8_t*>(text.data()),
                  .avail_out = static_cast<uInt>(size)};
  const bool whole =
      inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return whole ? text : "";
}

// TensorFlow's tools add a file with a name on each line, and Ultralytics' one with a dictionary.
std::vector<std::string> TfliteLists(ByteView model) {
  constexpr size_t kEndBytes = 22, kEntryBytes = 46, kMostMembers = 16;
  const std::string_view text = AsText(model);
  if (text.size() < kEndBytes || !text.substr(text.size() - kEndBytes).starts_with("PK\5\6"))
    return {};
  std::vector<std::string> lists;
  for (size_t at = Load<uint32_t>(model, text.size() - 6);
       lists.size() < kMostMembers && at + kEntryBytes <= text.size() &&
       text.substr(at).starts_with("PK\1\2");
       at += kEntryBytes + Load<uint16_t>(model, at + 28) + Load<uint16_t>(model, at + 30) +
             Load<uint16_t>(model, at + 32)) {
    const std::string member = ZipMember(model, at);
    const size_t key = std::min(member.find("\"names\":"), member.find("'names':"));
    lists.push_back(key == member.npos ? member : DictionaryLines(member.substr(key)));
  }
  return lists;
}

}  // namespace

Labels EmbeddedLabels(ByteView model, const std::vector<size_t>& counts) {
  for (const std::string& list : LooksLikeOnnx(model) ? OnnxLists(model) : TfliteLists(model)) {
    try {
      if (!list.empty()) return ParseLabels(list, counts);
    } catch (const Error&) {
      // An archive may also hold a vocabulary or a licence.
    }
  }
  return {};
}

}  // namespace rocket::cli
