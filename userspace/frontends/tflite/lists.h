// SPDX-License-Identifier: MIT
// Checked access to the lists and strings of a FlatBuffer, any of which may be absent.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "userspace/base/error.h"
#include "userspace/frontends/builder.h"
#include "userspace/frontends/tflite/tflite_generated.h"

namespace rocket::tflite {

template <typename T>
size_t Count(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

template <typename T>
auto Entry(const flatbuffers::Vector<T>* list, int64_t index, const char* what) {
  Require(index >= 0 && static_cast<size_t>(index) < Count(list), "there is no {} {}", what, index);
  return list->Get(index);
}

// Some converters align their 64-bit lists to only 4 bytes.
template <typename T>
std::vector<T> Copy(const flatbuffers::Vector<T>* list) {
  std::vector<T> values(Count(list));
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
  return values;
}

inline Shape ShortList(const flatbuffers::Vector<int32_t>* list) {
  Require(Count(list) <= kMaxRank, "a shape has more than {} dimensions", kMaxRank);
  return Copy(list);
}

inline std::string Text(const flatbuffers::String* text) {
  return text == nullptr ? "" : ImportName(text->string_view());
}

}  // namespace rocket::tflite
