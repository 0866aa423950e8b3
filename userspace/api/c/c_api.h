// SPDX-License-Identifier: MIT
// What the files of the C API share.
#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "userspace/api/c/rocket_npu.h"
#include "userspace/base/error.h"
#include "userspace/runtime/inherited.h"

struct rocket_device {
  rocket::InheritedDevice device;
};

namespace rocket::c_api {

inline thread_local std::string last_error;

// Runs `body`, and turns any exception into a status and a message.
template <typename Body>
rocket_status Guard(Body body) {
  try {
    body();
    return ROCKET_OK;
  } catch (const Error& error) {
    constexpr rocket_status kByKind[] = {ROCKET_ERROR_INPUT, ROCKET_ERROR_UNSUPPORTED,
                                         ROCKET_ERROR_DEVICE, ROCKET_ERROR_INTERNAL};
    last_error = error.what();
    return kByKind[static_cast<int>(error.kind())];
  } catch (const std::exception& error) {
    last_error = error.what();
    return ROCKET_ERROR_INTERNAL;
  }
}

// Stores the object that `make` returns in `place`, or null if that fails.
template <typename Object, typename Make>
rocket_status Create(const char* what, Object** place, Make make) {
  return Guard([&] {
    Require(place != nullptr, "the place for the {} is NULL", what);
    *place = nullptr;
    *place = make();
  });
}

// Returns the options in this release's size, since the caller may be built against another.
template <typename Options>
Options Complete(const Options& given) {
  Options options{};
  Require(given.size >= sizeof(given.size) && given.size <= 4096, "the options' size is not set");
  const ByteView bytes(reinterpret_cast<const uint8_t*>(&given), given.size);
  const size_t known = std::min(bytes.size(), sizeof(options));
  Require(std::ranges::all_of(bytes.subspan(known), std::logical_not()),
          "an option is newer than this library");
  std::memcpy(&options, &given, known);
  return options;
}

// Checks one of the caller's enumerations, which in C may hold any int.
template <typename Enum>
int Choice(const Enum& given, int count, const char* what) {
  static_assert(sizeof(given) == sizeof(int));
  const int value = Load<int>({reinterpret_cast<const uint8_t*>(&given), sizeof(given)}, 0);
  Require(value >= 0 && value < count, "{} is no {}", value, what);
  return value;
}

inline std::optional<int> CoreOf(int core) {
  return core == ROCKET_ANY_CORE ? std::nullopt : std::optional(core);
}

}  // namespace rocket::c_api
