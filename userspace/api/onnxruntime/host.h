// SPDX-License-Identifier: MIT
// Calls into ONNX Runtime, with errors as exceptions on our side and as a Status on its side.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "userspace/api/onnxruntime/ort_abi.h"
#include "userspace/base/bytes.h"
#include "userspace/base/error.h"

namespace rocket::ort {

// A tensor's type and sizes, as ONNX numbers them. A size that is not known is negative.
struct TensorForm {
  int type = 0;
  std::vector<int64_t> sizes;
};

// One process may hold several copies of ONNX Runtime, so no table is kept in a global.
class Host {
 public:
  Host(const Api* api, int version) : api_(api), version_(version) {}

  int version() const { return version_; }

  // Calls a function of any table, and throws if it returns a Status that is an error.
  template <typename Table, size_t kSlot, typename Result, typename... Parameters>
  auto Call(Entry<Table, kSlot, Result(Parameters...)> entry,
            std::type_identity_t<Parameters>... arguments) const {
    const auto function = entry.In(TableOf<Table>());
    if constexpr (std::is_same_v<Result, Status*>) {
      Check(function(arguments...));
    } else {
      return function(arguments...);
    }
  }

  // Calls a function that gives one result for one object.
  template <size_t kSlot, typename Object, typename Result>
  Result Get(Entry<Api, kSlot, Status*(Object*, Result*)> entry,
             std::type_identity_t<Object*> object) const {
    Result result{};
    Call(entry, object, &result);
    return result;
  }

  template <typename Owner, typename Item, size_t kSlot>
  std::vector<const Item*> List(ListEntries<Owner, Item, kSlot> list, const Owner* owner) const {
    std::vector<const Item*> items(Get(list.count, owner));
    if (!items.empty()) Call(list.fill, owner, items.data(), items.size());
    return items;
  }

  // Takes over an object that `release` frees.
  template <size_t kSlot, typename Object>
  auto Own(Object* object, Entry<Api, kSlot, void(Object*)> release) const {
    return std::unique_ptr<Object, void (*)(Object*)>(object, release.In(api_));
  }

  // Runs `body`, and turns any exception into a Status.
  template <typename Body>
  Status* Guard(Body body) const noexcept {
    try {
      body();
      return nullptr;
    } catch (const std::exception& error) {
      return Failure(error.what());
    }
  }

  TensorForm FormOf(const TensorInfo* info) const;
  TensorForm FormOf(const Value* tensor) const;
  ByteView DataOf(const Value* tensor) const;
  // Returns the attribute's contents as ONNX Runtime lays them out.
  Bytes Read(const OpAttr* attribute, AttributeType type) const;
  std::map<std::string, std::string> EntriesOf(const SessionOptions* options) const;

 private:
  template <typename Table>
  const Table* TableOf() const {
    if constexpr (std::is_same_v<Table, EpApi>) return kGetEpApi.In(api_)();
    if constexpr (std::is_same_v<Table, EditorApi>) return kGetModelEditorApi.In(api_)();
    if constexpr (std::is_same_v<Table, Api>) return api_;
  }

  void Check(Status* status) const;
  Status* Failure(const char* message) const noexcept;

  const Api* api_;
  int version_;
};

}  // namespace rocket::ort
