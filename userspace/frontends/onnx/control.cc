// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/control.h"

#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/signatures.h"

namespace rocket::onnx {
namespace {

// Whether the outputs of two graphs have the same types and shapes.
bool AlikeInOutputs(const Graph& a, const Graph& b) {
  return std::ranges::equal(a.outputs, b.outputs, [&](TensorId x, TensorId y) {
    return a.tensors[x].type == b.tensors[y].type && a.tensors[x].shape == b.tensors[y].shape;
  });
}

void ImportIf(Call& call) {
  const Value& condition = call.In(0);
  Require(call.TypeOf(condition) == DataType::kBool && call.Held(condition).elements() == 1,
          "its condition is not one boolean");
  const Values outer = Captures(call, 1);
  const auto branch = [&](const char* name) -> GraphFunction {
    const Body& graph = GraphAttribute(call, name);
    Require(graph.inputs.empty(), "its {} is no graph without inputs", name);
    Require(graph.outputs.size() == call.node().outputs.size(), "its {} has {} output(s), not {}",
            name, graph.outputs.size(), call.node().outputs.size());
    return [&call, name](const Values& given) { return ImportGraphAttribute(call, name, given); };
  };
  if (!condition.constant) {
    const If choice{TrySubgraph(call, outer, branch("then_branch")),
                    TrySubgraph(call, outer, branch("else_branch"))};
    const Subgraph& first = choice.then_branch;
    if (first && choice.else_branch && AlikeInOutputs(*first, *choice.else_branch)) {
      std::vector<TensorId> inputs = VariablesOf(outer);
      inputs.insert(inputs.begin(), condition.id);
      std::vector<Tensor> outputs = Select(first->tensors, first->outputs);
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i].name = ImportName(call.node().outputs[i]);
      call.results() = AppendWithSubgraphs(call, choice, inputs, outputs);
      return;
    }
  }
  // The sizes depend on the branch, so the rest of the graph is made for the one that is taken.
  call.results() = branch(call.Reals(0)[0] != 0 ? "then_branch" : "else_branch")(outer);
}

}  // namespace

const Body& GraphAttribute(Call& call, const char* name) {
  const Attribute* attribute = call.Find(name);
  Require(attribute != nullptr && attribute->graph, "its {} is no graph", name);
  WithContext(name, [&] { RefuseUnsupported(*call.context().model, *attribute->graph); });
  return *attribute->graph;
}

Values Captures(Call& call, size_t own) {
  Require(own <= call.inputs(), "it has fewer than {} inputs", own);
  Values values(call.inputs() - own);
  for (size_t i = 0; i < values.size(); ++i) values[i] = call.In(own + i);
  return values;
}

Values ImportGraphAttribute(Call& call, const char* name, const Values& arguments) {
  const Body& graph = *call.Find(name)->graph;
  const std::vector<std::string_view>& names = call.node().inputs;
  Require(graph.inputs.size() <= arguments.size() &&
              arguments.size() - graph.inputs.size() <= names.size(),
          "its {} has {} input(s)", name, graph.inputs.size());
  NamedValues given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool own = i < graph.inputs.size();
    given.emplace(own ? graph.inputs[i].name : names[names.size() - (arguments.size() - i)],
                  arguments[i]);
  }
  // Even a graph that makes no tensor may not be imported without end.
  call.builder().Spend(sizeof(Value) * (1 + given.size() + graph.nodes.size()));
  return WithContext(name, [&] { return ImportNodes(call.context(), graph, given); });
}

Subgraph TrySubgraph(Call& call, Values arguments, const GraphFunction& function) {
  Context& context = call.context();
  const std::vector<Tensor> ports = Select(context.builder.graph().tensors, VariablesOf(arguments));
  const auto build = [&] {
    Graph& graph = context.builder.graph();
    for (Value& value : arguments) {
      value.exclusive = false;
      if (value.constant) continue;
      value.id = context.builder.Add(ports[graph.inputs.size()]);
      graph.inputs.push_back(value.id);
    }
    for (const Value& result : function(arguments))
      graph.outputs.push_back(call.AsOutput(call.Numeric(result)));
    return context.builder.Finish();
  };
  auto writers = std::exchange(context.writers, {});
  auto transposes = std::exchange(context.transposes, {});
  Subgraph subgraph;
  try {
    subgraph = MakeSubgraph(context.builder.Nested(build));
  } catch (const Error&) {
    // The caller imports it in place instead, which reports any fault that is left then.
    subgraph = nullptr;
  }
  context.writers = std::move(writers);
  context.transposes = std::move(transposes);
  return subgraph;
}

std::vector<TensorId> VariablesOf(const Values& values) {
  std::vector<TensorId> ids;
  for (const Value& value : values) {
    if (!value.constant) ids.push_back(value.id);
  }
  return ids;
}

Values AppendWithSubgraphs(Call& call, const Operator::Kind& kind, std::vector<TensorId> inputs,
                           std::vector<Tensor> outputs) {
  const auto ids = call.builder().AppendMany(kind, std::move(inputs), std::move(outputs));
  return Transformed(ids, [&](TensorId id) {
    const Tensor& output = call.builder()[id];
    return call.Wrap(id, PlainOrder(output.rank()), IsFloat(output.type));
  });
}

void AddControl(Handlers& handlers) {
  handlers["If"] = {ImportIf, Handler::kAny, "else_branch then_branch", Handler::kAny};
}

}  // namespace rocket::onnx
