// SPDX-License-Identifier: MIT
// ONNX's operators that hold graphs.
#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/signatures.h"

namespace rocket::onnx {
namespace {

std::vector<Value> ImportBranch(Call& call, const char* name, const NamedValues& outer) {
  const Attribute* branch = call.Find(name);
  Require(branch != nullptr && branch->graph && branch->graph->inputs.empty(),
          "its {} is no graph without inputs", name);
  Require(branch->graph->outputs.size() == call.node().outputs.size(),
          "its {} has {} output(s), not {}", name, branch->graph->outputs.size(),
          call.node().outputs.size());
  return WithContext(name, [&] {
    RefuseUnsupported(*call.context().model, *branch->graph);
    return ImportNodes(call.context(), *branch->graph, outer);
  });
}

// Builds a branch as a graph of its own. The variables among `outer` become its inputs.
Subgraph BuildBranch(Call& call, const char* name, NamedValues outer) {
  Context& context = call.context();
  Graph& graph = context.builder.graph();
  const std::vector<Tensor> around = graph.tensors;
  auto writers = std::exchange(context.writers, {});
  auto transposes = std::exchange(context.transposes, {});
  Subgraph branch = MakeSubgraph(context.builder.Nested([&] {
    for (auto& [key, value] : outer) {
      if (!value.constant)
        value.id = graph.inputs.emplace_back(context.builder.Add(around[value.id]));
      value.exclusive = false;
    }
    for (const Value& result : ImportBranch(call, name, outer))
      graph.outputs.push_back(call.AsOutput(call.Numeric(result)));
    return context.builder.Finish();
  }));
  context.writers = std::move(writers);
  context.transposes = std::move(transposes);
  return branch;
}

void ImportIf(Call& call) {
  const Value& condition = call.In(0);
  Require(call.TypeOf(condition) == DataType::kBool && call.Held(condition).elements() == 1,
          "its condition is not one boolean");
  NamedValues outer;
  for (size_t i = 1; i < call.inputs(); ++i) outer.emplace(call.node().inputs[i], call.In(i));
  if (condition.constant) {
    call.results() =
        ImportBranch(call, call.Reals(0)[0] != 0 ? "then_branch" : "else_branch", outer);
    return;
  }
  const If choice{BuildBranch(call, "then_branch", outer), BuildBranch(call, "else_branch", outer)};
  std::vector<TensorId> inputs = {condition.id};
  for (const auto& [name, value] : outer) {
    if (!value.constant) inputs.push_back(value.id);
  }
  std::vector<Tensor> outputs = Select(choice.then_branch->tensors, choice.then_branch->outputs);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].name = ImportName(call.node().outputs[i]);
  for (const TensorId id : call.builder().AppendMany(choice, inputs, outputs)) {
    const Tensor& output = call.builder()[id];
    call.Return(call.Wrap(id, PlainOrder(output.rank()), IsFloat(output.type)));
  }
}

}  // namespace

void AddControl(Handlers& handlers) {
  handlers["If"] = {ImportIf, Handler::kAny, "else_branch then_branch", Handler::kAny};
}

}  // namespace rocket::onnx
