// SPDX-License-Identifier: MIT
#include "userspace/base/json.h"

#include "userspace/base/file.h"

namespace rocket {

bool LooksLikeJson(ByteView text) {
  const std::string_view view = AsText(text);
  const size_t first = view.find_first_not_of("\xef\xbb\xbf \t\r\n");
  return first != std::string_view::npos && view[first] == '{' &&
         view.find('\0') == std::string_view::npos;
}

Json ReadJson(const std::string& path) { return ParseJson(path, ReadFile(path)); }

Json ParseJson(const std::string& path, ByteView text) {
  static constexpr int kMaxNesting = 32;
  return ReadingJson(path, [&] {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      Require(depth <= kMaxNesting, "nested deeper than the limit of {}", kMaxNesting);
      return true;
    });
  });
}

int64_t Number(const Json& value, const char* what, int64_t least, int64_t most) {
  Require(value.is_number_integer() && value.get<double>() >= least && value.get<double>() <= most,
          "{} must be a whole number from {} to {}", what, least, most);
  return value;
}

int64_t Member(const Json& object, const char* key, int64_t least, int64_t most) {
  return Number(object.at(key), key, least, most);
}

const Json& List(const Json& object, const char* key, bool may_be_empty) {
  const Json& list = object.at(key);
  Require(list.is_array() && (may_be_empty || !list.empty()), "{} must be a list{}", key,
          may_be_empty ? "" : " with at least one entry");
  return list;
}

}  // namespace rocket
