// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/control.h"

#include "userspace/base/derived.h"
#include "userspace/ir/ops/loop.h"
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

// Counts what an outermost loop and the loops within it have done.
class LoopBudget {
 public:
  explicit LoopBudget(const Graph& body) : work_(MultiplyAccumulates(body)) {
    // Starting an operator, and moving an element, take as long as many multiplications do.
    work_ += 0x1p14 * (body.tensors.size() + body.operators.size());
    for (const Tensor& tensor : body.tensors)
      work_ += (tensor.constant() ? 1.0 : 16.0) * tensor.elements();
    if (spent_.depth++ == 0) spent_ = {.depth = 1};
  }
  LoopBudget(const LoopBudget&) = delete;
  LoopBudget& operator=(const LoopBudget&) = delete;
  ~LoopBudget() { --spent_.depth; }

  void SpendIteration() const {
    Require(++spent_.iterations <= kMaxIterations, "a loop passes the limit of {} iterations",
            kMaxIterations);
    Require((spent_.work += work_) <= kMaxOperatorWork,
            "a loop passes the limit of {:.0f} operations", kMaxOperatorWork);
  }

 private:
  struct Spent {
    int depth;
    int iterations;
    double work;
  };
  static inline thread_local Spent spent_;
  double work_;
};

}  // namespace

Subgraph MakeSubgraph(Graph graph) {
  for (Tensor& tensor : graph.tensors)
    tensor.data = Derive(tensor.data, "copy", [&] { return ToBytes(tensor.data); });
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

OpTraits Loop::Traits() const {
  return {.name = "loop",
          .min_inputs = 2,
          .max_inputs = SIZE_MAX,
          .outputs = std::max<size_t>(body->outputs.size(), 1),
          .uses_stored_values = true,
          .expensive = true};
}

int64_t Loop::MultiplyAccumulates(const OpTensors& /*op*/) const {
  return std::min(1.0 * std::max(iterations, 1) * rocket::MultiplyAccumulates(*body),
                  kMaxOperatorWork);
}

void Loop::Check(const OpTensors& op) const {
  const auto is_one = [](const Tensor& tensor, DataType type) {
    return tensor.type == type && tensor.elements() == 1;
  };
  Require(is_one(op.in(), DataType::kInt64) && is_one(op.out(), DataType::kInt64),
          "its count of iterations is not one int64");
  Require(is_one(op.in(1), DataType::kBool), "its condition is not one boolean");
  Require(states >= 0 && states < std::ssize(body->outputs) && states <= std::ssize(op.inputs) - 2,
          "its body has not {} states", states);
  Require(iterations >= 0 && iterations <= kMaxIterations, "it passes the limit of {} iterations",
          kMaxIterations);
  WithContext("body", [&] {
    RequireNesting(*body, 1);
    Validate(*body);
    const std::span<const TensorId> results = body->outputs;
    RequirePorts("input", *body, body->inputs, op, op.inputs);
    RequirePorts("output", *body, results.first(1 + states), op, op.inputs.subspan(1, 1 + states));
    RequirePorts("state", *body, results.subspan(1, states), op, op.outputs.subspan(1, states));
    for (size_t i = 1 + states; i < results.size(); ++i) {
      const Tensor& row = body->tensors[results[i]];
      Shape stacked = row.shape;
      stacked.insert(stacked.begin(), iterations);
      RequireShape(op.out(i), stacked);
      Require(SameEncoding(row, op.out(i)), "its output {} has another type than its rows", i);
    }
  });
}

std::vector<Bytes> Loop::Run(const OpData& op, Evaluator evaluate) const {
  const LoopBudget budget(*body);
  const bool has_rows = std::ssize(op.outputs) > 1 + states;
  // Until the loop ends, the first of these is the condition.
  std::vector<Bytes> results(op.outputs.size());
  for (int i = 0; i <= states; ++i) results[i] = ToBytes(op.data[1 + i]);
  std::vector<ByteView> inputs(op.data.begin(), op.data.end());
  Bytes number(sizeof(int64_t));
  inputs[0] = number;
  int64_t count = 0;
  for (; count < op.Integer(0) && results[0][0] != 0; Store(number, 0, ++count)) {
    Require(!has_rows || count < iterations, "a loop runs more than {} times", iterations);
    budget.SpendIteration();
    std::copy_n(results.begin(), 1 + states, inputs.begin() + 1);
    std::vector<Bytes> next = RunGraph(*body, inputs, evaluate);
    std::move(next.begin(), next.begin() + 1 + states, results.begin());
    for (size_t i = 1 + states; i < next.size(); ++i)
      results[i].insert(results[i].end(), next[i].begin(), next[i].end());
  }
  Require(!has_rows || count == iterations, "a loop runs {} times, not {}", count, iterations);
  results[0] = number;
  return results;
}

std::vector<Bytes> Loop::Evaluate(const OpData& op) const { return Run(op, reference::Evaluate); }

}  // namespace rocket
