// SPDX-License-Identifier: MIT
// What every call of the API shares: its error codes, and the handles of its objects.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>

#include "userspace/api/rknn/rknn_api.h"
#include "userspace/base/bytes.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::rknn_api {

// An Error for which the API has a code of its own.
class CodedError : public Error {
 public:
  CodedError(int code, const std::string& message)
      : Error(ErrorKind::kInput, message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// Runs `body`. If that fails, it prints why and returns a code, which for bad input is `invalid`.
template <typename Body>
int Guard(const char* call, int invalid, Body body) {
  const auto report = [&](int code, const char* why) {
    std::fprintf(stderr, "rocket: %s: %s\n", call, Printable(why).c_str());
    return code;
  };
  try {
    body();
    return RKNN_SUCC;
  } catch (const CodedError& error) {
    return report(error.code(), error.what());
  } catch (const Error& error) {
    const bool callers =
        error.kind() == ErrorKind::kInput || error.kind() == ErrorKind::kUnsupported;
    return report(callers ? invalid : RKNN_ERR_FAIL, error.what());
  } catch (const std::bad_alloc&) {
    return report(RKNN_ERR_MALLOC_FAIL, "out of memory");
  } catch (const std::exception& error) {
    return report(RKNN_ERR_FAIL, error.what());
  }
}

template <typename T>
T& Given(T* pointer, const char* what) {
  if (pointer == nullptr) throw CodedError(RKNN_ERR_PARAM_INVALID, fmt::format("{} is NULL", what));
  return *pointer;
}

// Reads one of the caller's enumerations, which in C may hold any number.
template <typename Enum>
uint32_t NumberIn(const Enum& given) {
  static_assert(sizeof(given) == sizeof(uint32_t));
  return Load<uint32_t>({reinterpret_cast<const uint8_t*>(&given), sizeof(given)}, 0);
}

inline void SetText(std::span<char> field, std::string_view text) {
  std::ranges::fill(field, 0);
  text.copy(field.data(), field.size() - 1);
}

inline std::string_view TextIn(std::span<const char> field) {
  return {field.begin(), std::ranges::find(field, 0)};
}

// The objects that callers know by a key. An object lasts until the last call that uses it has
// ended. Any thread may use the table.
template <typename Key, typename Object>
class Table {
 public:
  Table(const char* what, int code) : what_(what), code_(code) {}

  void Add(Key key, std::shared_ptr<Object> object) {
    const std::lock_guard lock(mutex_);
    objects_[key] = std::move(object);
  }

  std::shared_ptr<Object> Find(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(key);
    if (found == objects_.end())
      throw CodedError(code_,
                       fmt::format("there is no such {}; it may have been destroyed", what_));
    return found->second;
  }

  void Remove(Key key) {
    // The object is freed after the lock has been released.
    const std::shared_ptr<Object> object = Find(key);
    const std::lock_guard lock(mutex_);
    objects_.erase(key);
  }

 private:
  const char* what_;
  int code_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Object>> objects_;
};

// Some callers hold a handle in 32 bits, and then the register's upper half means nothing.
using Handle = uint32_t;

// Returns a number that no context and no matmul has had.
inline Handle NewHandle() {
  static std::atomic<Handle> latest = 0;
  return ++latest;
}

}  // namespace rocket::rknn_api
