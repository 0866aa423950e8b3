// SPDX-License-Identifier: MIT
// TFLite's operators that run other subgraphs.
#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/ops/loop.h"

namespace rocket::tflite {
namespace {

// The steps of a loop past this many are left to a Loop, if their sizes allow it.
constexpr int kMaxUnrolledSteps = 2048;

void ReturnAll(Call& call, const std::vector<TensorId>& results) {
  for (const TensorId id : results) {
    call.RequireOutputType(id);
    call.Return(id);
  }
}

bool Holds(Call& call, TensorId condition) {
  Require(call[condition].type == DataType::kBool && call[condition].elements() == 1,
          "its condition is not one boolean");
  return call.builder().ValueOf(condition).data[0] != 0;
}

// Builds a graph of its own, whose outputs are what `fill` returns for its copies of `arguments`.
// The first `variables` of them become its inputs, and so does any other that is no constant.
Subgraph BuildSubgraph(Call& call, std::vector<TensorId> arguments, size_t variables, auto fill) {
  Builder& builder = call.builder();
  const std::vector<Tensor> given =
      Transformed(arguments, [&](TensorId id) { return builder[id]; });
  return MakeSubgraph(builder.Nested([&] {
    call.scope() = {};
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i] = builder.Add(i < variables ? given[i].Like() : given[i]);
      if (!builder[arguments[i]].constant()) builder.graph().inputs.push_back(arguments[i]);
    }
    const std::vector<TensorId> outputs = fill(arguments);
    builder.graph().outputs = outputs;
    return builder.Finish();
  }));
}

// Returns the results of `append`, which builds subgraphs. It returns nothing if that fails, as it
// does where the sizes depend on the way that the data takes. The caller then follows that way, and
// meets any other fault again.
std::optional<std::vector<TensorId>> TrySubgraphs(Call& call, auto append) {
  TfliteScope known = call.scope();
  call.builder().Spend(32 *
                       (known.constants.size() + known.weights.size() + known.batchings.size()));
  std::optional<std::vector<TensorId>> results;
  try {
    results = append();
  } catch (const Error&) {
    results.reset();
  }
  call.scope() = std::move(known);
  return results;
}

std::vector<TensorId> AppendIf(Call& call) {
  const auto branch = [&](int index) {
    return BuildSubgraph(call, call.Ids(1), 0, [&](const std::vector<TensorId>& copies) {
      return call.node().expand(index, copies);
    });
  };
  const auto& own = call.Own<IfOptions>();
  const If choice{branch(own.then_branch()), branch(own.else_branch())};
  std::vector<TensorId> inputs = call.Ids();
  std::erase_if(inputs, [&](TensorId id) { return call[id].constant(); });
  return call.builder().AppendMany(
      choice, inputs, Select(choice.then_branch->tensors, choice.then_branch->outputs));
}

void ImportIf(Call& call) {
  if (!call.IsConstant(0)) {
    if (const auto results = TrySubgraphs(call, [&] { return AppendIf(call); }))
      return ReturnAll(call, *results);
  }
  const auto& own = call.Own<IfOptions>();
  const int chosen = Holds(call, call.Id(0)) ? own.then_branch() : own.else_branch();
  ReturnAll(call, call.node().expand(chosen, call.Ids(1)));
}

TensorId ConditionOf(Call& call, std::span<const TensorId> state) {
  const std::vector<TensorId> results =
      call.node().expand(call.Own<WhileOptions>().condition(), state);
  Require(results.size() == 1 && call[results[0]].elements() == 1,
          "its condition is not one boolean");
  return call.builder().Reshaped(results[0], {});
}

std::vector<TensorId> NextState(Call& call, std::span<const TensorId> state) {
  std::vector<TensorId> next = call.node().expand(call.Own<WhileOptions>().body(), state);
  Require(next.size() == state.size(), "its body has {} outputs, not {}", next.size(),
          state.size());
  return next;
}

// Runs the rest of a loop on the CPU. What a trial step hands on unchanged, such as weights and
// sizes, is no state of the Loop, and so stays a constant if it is one.
std::vector<TensorId> AppendLoop(Call& call, TensorId condition, std::vector<TensorId> state) {
  const std::vector<TensorId> trial = NextState(call, state);
  std::vector<size_t> order(state.size());
  std::iota(order.begin(), order.end(), 0);
  const auto fixed = std::stable_partition(order.begin(), order.end(),
                                           [&](size_t i) { return trial[i] != state[i]; });
  const size_t changing = fixed - order.begin();
  std::vector<TensorId> inputs = {call.Scalar(DataType::kInt64, INT64_MAX), condition};
  for (const size_t i : order) inputs.push_back(state[i]);
  const Subgraph body =
      BuildSubgraph(call, inputs, 2 + changing, [&](const std::vector<TensorId>& copies) {
        std::vector<TensorId> now(order.size());
        for (size_t i = 0; i < order.size(); ++i) now[order[i]] = copies[2 + i];
        const std::vector<TensorId> next = NextState(call, now);
        for (const size_t i : std::span(order).subspan(changing)) {
          if (next[i] != now[i])
            Fail(ErrorKind::kUnsupported, "its state {} changes only in later steps", i);
        }
        std::vector<TensorId> outputs = {ConditionOf(call, next)};
        for (size_t i = 0; i < changing; ++i) outputs.push_back(next[order[i]]);
        return outputs;
      });
  const auto is_constant = [&](TensorId id) { return call[id].constant(); };
  inputs.erase(std::remove_if(inputs.begin() + 2 + changing, inputs.end(), is_constant),
               inputs.end());
  std::vector<Tensor> outputs = {call[inputs[0]].Like()};
  for (size_t i = 0; i < changing; ++i) outputs.push_back(call[inputs[2 + i]].Like());
  const std::vector<TensorId> results =
      call.builder().AppendMany(Loop{body, static_cast<int>(changing), 0}, inputs, outputs);
  for (size_t i = 0; i < changing; ++i) state[order[i]] = results[1 + i];
  return state;
}

// Keras's loops count their steps, so they are written out. Each step's sizes are then known,
// though they may depend on the count, and its layers can go to the NPU.
void ImportWhile(Call& call) {
  std::vector<TensorId> state = call.Ids();
  bool may_loop = true;
  for (int steps = 0;; ++steps) {
    const TensorId condition = ConditionOf(call, state);
    if (may_loop && (!call[condition].constant() || steps == kMaxUnrolledSteps)) {
      if (const auto results =
              TrySubgraphs(call, [&] { return AppendLoop(call, condition, state); }))
        return ReturnAll(call, *results);
      may_loop = false;
    }
    if (!Holds(call, condition)) return ReturnAll(call, state);
    state = NextState(call, state);
  }
}

// A composite names an operator, such as a group norm, and spells it out in a subgraph.
void ImportComposite(Call& call) {
  const CompositeOptions* const own = call.node().table->more_options_as_CompositeOptions();
  Require(own != nullptr, "its options are missing");
  ReturnAll(call, call.node().expand(own->subgraph(), call.Ids()));
}

}  // namespace

void AddControl(Handlers& handlers) {
  // clang-format off
  handlers.builtin.insert({
      {Builtin::IF, {1, Handler::kAny, ImportIf}},
      {Builtin::STABLEHLO_COMPOSITE, {1, Handler::kAny, ImportComposite}},
      {Builtin::WHILE, {1, Handler::kAny, ImportWhile}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
