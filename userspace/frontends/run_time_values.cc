// SPDX-License-Identifier: MIT
// The part of the Builder that serves sizes which depend on the data.
#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/builder.h"
#include "userspace/ir/ops/selection.h"

namespace rocket {
namespace {

constexpr size_t kMaxValuesAsked = 4096;

}  // namespace

const Tensor& Builder::ValueOf(TensorId id) {
  if (const auto known = asked_.values.find(id); known != asked_.values.end()) return known->second;
  Tensor value = graph_.tensors[id];
  if (!value.constant()) {
    if (!asked_.find) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", value.name);
    if (++asked_.count > kMaxValuesAsked) {
      Fail(ErrorKind::kUnsupported, "the data decides its sizes more than the limit of {} times",
           kMaxValuesAsked);
    }
    Spend(value.bytes());
    asked_.settled = graph_.tensors.size();
    const auto live = Transformed(asked_.holds, [](const auto& hold) { return hold.first; });
    value.data = asked_.find(graph_, id, live);
  }
  return asked_.values.emplace(id, std::move(value)).first->second;
}

void Builder::Release(TensorId id) {
  const auto found = asked_.holds.find(id);
  if (found != asked_.holds.end() && --found->second == 0) asked_.holds.erase(found);
}

TensorId Builder::Leading(TensorId id, int axis, TensorId count) {
  Tensor output = graph_.tensors[id].Like();
  output.shape[axis] = ToSize(Integers(ValueOf(count)).at(0));
  return Append(WholeOf(output.shape), {id}, output);
}

TensorId Builder::NonZeroIndices(TensorId id) {
  const Tensor input = graph_.tensors[id].Like();
  if (!asked_.non_zero_counts.contains(id)) {
    const TensorId count = Append(CountNonZero{}, {id}, {input.name + "/count", DataType::kInt64});
    asked_.non_zero_counts[id] = ToSize(Integers(ValueOf(count))[0]);
  }
  const Shape shape{asked_.non_zero_counts[id], input.rank()};
  return Append(NonZero{}, {id}, {input.name + "/non-zero", DataType::kInt64, shape});
}

Graph Builder::Nested(const std::function<Graph()>& build) {
  struct Restorer {
    Builder& builder;
    Graph graph;
    Asked asked;

    ~Restorer() {
      builder.graph_ = std::move(graph);
      builder.asked_ = std::move(asked);
    }
  };
  const Restorer around{*this, std::exchange(graph_, {}), std::exchange(asked_, {})};
  return build();
}

}  // namespace rocket
