// SPDX-License-Identifier: MIT
// Reading JSON files that may be damaged.
#pragma once

#include <nlohmann/json.hpp>

#include "userspace/base/bytes.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {

using Json = nlohmann::json;

// Returns whether the text starts as a JSON object does.
bool LooksLikeJson(ByteView text);

// Returns `body()`. If that finds a key missing or a value of the wrong type, it is an Error that
// names `path`, like any other Error from it.
template <typename Body>
auto ReadingJson(const std::string& path, Body&& body) {
  return WithContext(path, [&] {
    try {
      return body();
    } catch (const Json::exception& error) {
      Fail(ErrorKind::kInput, "{}", Printable(error.what()));
    }
  });
}

Json ReadJson(const std::string& path);
// Parses the contents of a file. `path` names it in errors.
Json ParseJson(const std::string& path, ByteView text);

// Returns the integer in `value`, and fails unless it lies from `least` to `most` inclusive.
int64_t Number(const Json& value, const char* what, int64_t least, int64_t most);
int64_t Member(const Json& object, const char* key, int64_t least = 0, int64_t most = UINT32_MAX);

const Json& List(const Json& object, const char* key, bool may_be_empty = false);

}  // namespace rocket
