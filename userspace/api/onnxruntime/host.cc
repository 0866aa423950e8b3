// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/host.h"

#include <cstdio>

namespace rocket::ort {

void Host::Check(Status* status) const {
  if (status == nullptr) return;
  const auto owned = Own(status, kReleaseStatus);
  Fail(ErrorKind::kUnsupported, "ONNX Runtime: {}", Call(kGetErrorMessage, status));
}

Status* Host::Failure(const char* message) const noexcept {
  // The exception may say that memory has run out, so this takes none.
  char text[2048];
  std::snprintf(text, sizeof(text), "rocket: %s", message);
  return kCreateStatus.In(api_)(ErrorCode::kEpFail, text);
}

TensorForm Host::FormOf(const TensorInfo* info) const {
  TensorForm form{Get(kGetTensorElementType, info),
                  std::vector<int64_t>(Get(kGetDimensionsCount, info))};
  if (!form.sizes.empty()) Call(kGetDimensions, info, form.sizes.data(), form.sizes.size());
  return form;
}

TensorForm Host::FormOf(const Value* tensor) const {
  return FormOf(Own(Get(kGetTensorTypeAndShape, tensor), kReleaseTensorTypeAndShapeInfo).get());
}

ByteView Host::DataOf(const Value* tensor) const {
  return {static_cast<const uint8_t*>(Get(kGetTensorData, tensor)),
          Get(kGetTensorSizeInBytes, tensor)};
}

Bytes Host::Read(const OpAttr* attribute, AttributeType type) const {
  // The first call fails for want of room, and says how much is needed.
  size_t size = 0;
  Own(kReadOpAttr.In(api_)(attribute, type, nullptr, 0, &size), kReleaseStatus);
  Bytes contents(size);
  if (size > 0) Call(kReadOpAttr, attribute, type, contents.data(), size, &size);
  return contents;
}

std::map<std::string, std::string> Host::EntriesOf(const SessionOptions* options) const {
  const auto pairs = Own(Get(kGetSessionOptionsConfigEntries, options), kReleaseKeyValuePairs);
  const char *const *keys = nullptr, *const *values = nullptr;
  size_t count = 0;
  Call(kGetKeyValuePairs, pairs.get(), &keys, &values, &count);
  std::map<std::string, std::string> entries;
  for (size_t i = 0; i < count; ++i) entries[keys[i]] = values[i];
  return entries;
}

}  // namespace rocket::ort
