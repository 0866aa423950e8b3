// SPDX-License-Identifier: MIT
#pragma once

#include <any>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Holds any OpDef by value. Unlike a variant of them all, it lets a file know only the operators
// that it names, so a new operator does not make every file slower to compile.
class OpKind {
 public:
  OpKind() = default;
  template <OpDef Op>
  OpKind(Op op) : tag_(&kTag<Op>), value_(std::move(op)) {}  // NOLINT(*-explicit-constructor)

  // These return null if it holds another kind of operator.
  template <OpDef Op>
  const Op* As() const {
    return tag_ == &kTag<Op> ? std::any_cast<Op>(&value_) : nullptr;
  }
  template <OpDef Op>
  Op* As() {
    return tag_ == &kTag<Op> ? std::any_cast<Op>(&value_) : nullptr;
  }

  // These throw if it holds another kind.
  template <OpDef Op>
  const Op& Get() const {
    return std::any_cast<const Op&>(value_);
  }
  template <OpDef Op>
  Op& Get() {
    return std::any_cast<Op&>(value_);
  }

 private:
  // Only its address matters, which is quicker to compare than a type's name.
  template <typename Op>
  static inline char kTag;

  const char* tag_ = nullptr;
  std::any value_;
};

// Returns `visit(op)` if `kind` holds one of the listed operators, and `otherwise()` if not.
template <typename Op, typename... Rest>
auto VisitAmong(OpList<Op, Rest...> /*list*/, auto&& visit, auto& kind, auto&& otherwise)
    -> decltype(otherwise()) {
  if (auto* op = kind.template As<Op>()) return visit(*op);
  if constexpr (sizeof...(Rest) > 0) {
    return VisitAmong(OpList<Rest...>(), visit, kind, otherwise);
  } else {
    return otherwise();
  }
}

}  // namespace rocket
