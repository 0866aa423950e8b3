// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/control.h"

#include "userspace/ir/reference.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

void RequireNesting(const Graph& graph, int depth) {
  Require(depth <= kMaxSubgraphNesting, "subgraphs nest deeper than the limit of {}",
          kMaxSubgraphNesting);
  for (const Operator& op : graph.operators) {
    for (const Subgraph& inner : Subgraphs(op)) RequireNesting(*inner, depth + 1);
  }
}

// Requires that the `ports` of a subgraph are like the operator's own tensors, which are `ids`.
void RequirePorts(const char* role, const Graph& graph, std::span<const TensorId> ports,
                  const OpTensors& op, std::span<const TensorId> ids) {
  Require(ports.size() == ids.size(), "it has {} {}(s), not {}", ports.size(), role, ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor &inner = graph.tensors[ports[i]], &outer = op.tensors[ids[i]];
    Require(inner.type == outer.type && inner.shape == outer.shape &&
                inner.quantization == outer.quantization,
            "its {} {} is {} {}, not {} {}; types, shapes and scales may not depend on the data",
            role, i, Name(inner.type), Describe(inner.shape), Name(outer.type),
            Describe(outer.shape));
  }
}

}  // namespace

Subgraph MakeSubgraph(Graph graph) {
  for (Tensor& tensor : graph.tensors) tensor.data.Detach();
  return std::make_shared<const Graph>(std::move(graph));
}

OpTraits If::Traits() const {
  return {.name = "if",
          .max_inputs = SIZE_MAX,
          .outputs = then_branch->outputs.size(),
          .uses_stored_values = true,
          .expensive = true};
}

int64_t If::MultiplyAccumulates(const OpTensors& /*op*/) const {
  return std::max(rocket::MultiplyAccumulates(*then_branch),
                  rocket::MultiplyAccumulates(*else_branch));
}

void If::Check(const OpTensors& op) const {
  Require(op.in().type == DataType::kBool && op.in().elements() == 1,
          "its condition is not one boolean");
  for (const Subgraph* branch : {&then_branch, &else_branch}) {
    const Graph& graph = **branch;
    WithContext(branch == &then_branch ? "then_branch" : "else_branch", [&] {
      RequireNesting(graph, 1);
      Validate(graph);
      RequirePorts("input", graph, graph.inputs, op, op.inputs.subspan(1));
      RequirePorts("output", graph, graph.outputs, op, op.outputs);
    });
  }
}

std::vector<Bytes> If::Evaluate(const OpData& op) const {
  return RunGraph(Chosen(op.data[0]), op.data.subspan(1), reference::Evaluate);
}

}  // namespace rocket
