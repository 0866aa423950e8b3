// SPDX-License-Identifier: MIT
// Loop and Scan.
#include "userspace/frontends/onnx/control.h"
#include "userspace/ir/ops/loop.h"

namespace rocket::onnx {
namespace {

// A loop of up to this many iterations is unrolled, so that its layers can run on the NPU.
constexpr int kAlwaysUnrolled = 8;
// One whose sizes change from iteration to iteration must be, and may have this many.
constexpr int kMaxUnrolled = 4096;

Values Chained(Values front, std::span<const Value> back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value Truth() { return ConstantValue({"true", DataType::kBool, {}, {}, Bytes{1}}); }

class LoopImporter {
 public:
  // `step` takes the iteration's number, the states and the `outer` values. It gives whether to go
  // on, the next states and any rows.
  LoopImporter(Call& call, const Value& count, const Value& condition, const Values& states,
               const Values& outer, const GraphFunction& step)
      : call_(call),
        c_(call),
        count_(Single(count, DataType::kInt64, "count of iterations")),
        condition_(Single(condition, DataType::kBool, "condition")),
        states_(Transformed(states, Shared)),
        outer_(Transformed(outer, Shared)),
        step_(step) {}

  // Returns the last states, and the rows.
  Values Import() const {
    Values arguments = Transformed(Chained({count_, condition_}, states_), [&](const Value& value) {
      return Value{.id = call_.AsOutput(call_.Numeric(value)),
                   .order = PlainOrder(value.rank()),
                   .real = value.real,
                   .declared = value.declared};
    });
    arguments = Chained(arguments, outer_);
    bool steady = false;  // Nothing but the count ends the loop.
    const Subgraph body = TrySubgraph(call_, arguments, [&](const Values& given) {
      const Values results = Step(Chained({given[0]}, std::span(given).subspan(2)));
      steady = results[0].constant && IsTrue(results[0]);
      for (size_t i = 1; i < results.size(); ++i) {
        const Shape shape = c_.ShapeOf(results[i]);
        Require(
            ElementCount(shape) > 0 && (i > states_.size() || shape == c_.ShapeOf(given[i + 1])),
            "a state is empty, or changes its shape");
      }
      return results;
    });
    const bool known = steady && count_.constant && condition_.constant;
    if (!body || (known && Planned() <= kAlwaysUnrolled)) return Unrolled();
    const std::vector<TensorId> inputs = VariablesOf(arguments);
    int64_t iterations = known ? Planned() : 0;
    if (body->outputs.size() > 1 + states_.size()) {
      iterations = steady ? Planned() : Counted(*body, inputs);
      if (iterations == 0) return WithoutRows(Select(body->tensors, body->outputs));
    }
    const Values results = Append(body, inputs, iterations);
    return {results.begin() + 1, results.end()};
  }

 private:
  Value Single(const Value& value, DataType type, const char* what) const {
    Require(call_.TypeOf(value) == type && call_.Held(value).elements() == 1,
            "its {} is not one {}", what, Name(type));
    return c_.Reshape(value, {});
  }
  bool IsTrue(const Value& value) const { return call_.Constant(value).data[0] != 0; }
  int64_t NumberIn(const Value& value) const { return Integers(call_.Constant(value))[0]; }
  // The iterations that run unless the body ends the loop.
  int64_t Planned() const {
    return IsTrue(condition_) ? std::max<int64_t>(NumberIn(count_), 0) : 0;
  }

  Values Step(const Values& arguments) const {
    Values results = Transformed(step_(arguments), Shared);
    Require(results.size() > states_.size(), "its body gives fewer than {} states", states_.size());
    results[0] = Single(results[0], DataType::kBool, "body's condition");
    return results;
  }

  Values Append(const Subgraph& body, const std::vector<TensorId>& inputs,
                int64_t iterations) const {
    Require(iterations <= kMaxIterations, "it passes the limit of {} iterations", kMaxIterations);
    const Loop loop{body, ToSize(states_.size()), ToSize(iterations)};
    std::vector<Tensor> outputs = Select(body->tensors, body->outputs);
    outputs[0] = {"iterations", DataType::kInt64};
    for (size_t i = 1 + states_.size(); i < outputs.size(); ++i)
      outputs[i].shape.insert(outputs[i].shape.begin(), loop.iterations);
    return AppendWithSubgraphs(call_, loop, inputs, outputs);
  }

  // Runs the loop without its rows, to find how many there will be.
  int64_t Counted(Graph body, const std::vector<TensorId>& inputs) const {
    body.outputs.resize(1 + states_.size());
    Prune(body);
    return NumberIn(Append(MakeSubgraph(std::move(body)), inputs, 0)[0]);
  }

  // Gives the results of no iteration. `outputs` describes those of the body.
  Values WithoutRows(const std::vector<Tensor>& outputs) const {
    Values results = states_;
    for (size_t i = 1 + states_.size(); i < outputs.size(); ++i) {
      Tensor rows{outputs[i].name, outputs[i].type, outputs[i].shape};
      rows.shape.insert(rows.shape.begin(), 0);
      Validate(rows);
      results.push_back(ConstantValue(rows));
    }
    return results;
  }

  Values Unrolled() const {
    const auto step = [&](int64_t number, std::span<const Value> states) {
      return Step(Chained(Chained({c_.Integer(number)}, states), outer_));
    };
    const int64_t planned = Planned();
    Values results = step(0, states_);
    if (planned == 0) {
      return WithoutRows(Transformed(results, [&](const Value& value) {
        return Tensor{"rows", call_.TypeOf(value), c_.ShapeOf(value)};
      }));
    }
    const size_t first_row = 1 + states_.size();
    std::vector<Values> rows(results.size() - first_row);
    for (int64_t done = 1;; ++done) {
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(results[first_row + i]);
      if (done == planned || !GoesOn(results)) break;
      Require(done < kMaxUnrolled, "a loop whose sizes change passes the limit of {} iterations",
              kMaxUnrolled);
      results = step(done, std::span(results).subspan(1, states_.size()));
    }
    Values outputs(results.begin() + 1, results.begin() + first_row);
    for (const Values& kind : rows) outputs.push_back(c_.Stack(kind, 0));
    return outputs;
  }

  // The other results are held meanwhile, so that they are not computed again.
  bool GoesOn(const Values& results) const {
    for (const TensorId id : VariablesOf(results)) call_.builder().Hold(id);
    const bool goes_on = IsTrue(results[0]);
    for (const TensorId id : VariablesOf(results)) call_.builder().Release(id);
    return goes_on;
  }

  Call& call_;
  Composer c_;
  Value count_;
  Value condition_;
  Values states_;
  Values outer_;
  const GraphFunction& step_;
};

void ImportLoop(Call& call) {
  const Body& body = GraphAttribute(call, "body");
  const size_t own = body.inputs.size();
  Require(own >= 2 && body.outputs.size() == call.node().outputs.size() + 1,
          "its body has {} input(s) and {} output(s)", own, body.outputs.size());
  const Values outer = Captures(call, own);
  Values states = Captures(call, 2);
  states.resize(own - 2);
  // The body runs only while its condition holds.
  const GraphFunction step = [&](const Values& given) {
    return ImportGraphAttribute(call, "body",
                                Chained({given[0], Truth()}, std::span(given).subspan(1)));
  };
  call.results() = LoopImporter(call, call.Has(0) ? call.In(0) : Composer(call).Integer(INT64_MAX),
                                call.Has(1) ? call.In(1) : Truth(), states, outer, step)
                       .Import();
}

// Takes the node's states, sequences and captures.
Values ScanAsAsked(Call& call, const Values& inputs, size_t states, size_t scanned) {
  const Composer c(call);
  const auto entry = [&](const char* attribute, size_t index) {
    const std::vector<int64_t> list = call.List(attribute);
    Require(list.empty() || index < list.size(), "its {} is too short", attribute);
    return list.empty() ? 0 : ToSize(list[index]);
  };
  Values sequences(scanned);
  for (size_t i = 0; i < scanned; ++i) {
    sequences[i] = c.MoveAxis(inputs[states + i], entry("scan_input_axes", i), 0);
    if (entry("scan_input_directions", i) != 0 || entry("directions", i) != 0)
      sequences[i] = c.Reverse(sequences[i], 0);
  }
  Values results =
      Scanned(call, {inputs.begin(), inputs.begin() + states}, sequences,
              {inputs.begin() + states + scanned, inputs.end()},
              [&](const Values& given) { return ImportGraphAttribute(call, "body", given); });
  for (size_t i = 0; states + i < results.size(); ++i) {
    Value& rows = results[states + i];
    if (entry("scan_output_directions", i) != 0) rows = c.Reverse(rows, 0);
    rows = c.MoveAxis(rows, 0, entry("scan_output_axes", i));
  }
  return results;
}

void ImportScan(Call& call) {
  const Body& body = GraphAttribute(call, "body");
  const size_t own = body.inputs.size(), scanned = call.Integer("num_scan_inputs", 0);
  const bool batched = call.context().opset < 9;
  if (batched && call.Has(0)) Fail(ErrorKind::kUnsupported, "it has sequence_lens");
  const Values inputs = Captures(call, batched);
  Require(scanned > 0 && scanned <= own && own <= inputs.size() &&
              body.outputs.size() == call.node().outputs.size(),
          "its body has {} input(s) and {} output(s)", own, body.outputs.size());
  const auto scan = [&](const Values& given) {
    return ScanAsAsked(call, given, own - scanned, scanned);
  };
  // In operator set 8, each input and output has a batch in front.
  call.results() = batched ? Scanned(call, {}, {inputs.begin(), inputs.begin() + own},
                                     {inputs.begin() + own, inputs.end()}, scan)
                           : scan(inputs);
}

}  // namespace

Values Scanned(Call& call, const Values& states, const Values& sequences, const Values& outer,
               const GraphFunction& step) {
  const Composer c(call);
  const int length = c.Size(sequences[0], 0);
  // Any transposing is done here, and not in each iteration.
  const Values plain = Transformed(sequences, [&](const Value& sequence) {
    Require(c.Size(sequence, 0) == length, "its sequences differ in length");
    if (sequence.constant) return sequence;
    Value value = sequence;
    value.id = call.InOrder(sequence, value.order = PlainOrder(value.rank()));
    return value;
  });
  const GraphFunction body = [&](const Values& given) {
    Values arguments(given.begin() + 1, given.end());
    for (Value& entry : std::span(arguments).subspan(states.size(), sequences.size())) {
      const Shape shape = c.ShapeOf(entry);
      // Without entries, the step is still asked for the shapes of its rows.
      entry =
          length > 0 ? c.Pick(entry, given[0]) : c.Zeros(entry, {shape.begin() + 1, shape.end()});
    }
    return Chained({Truth()}, step(arguments));
  };
  return LoopImporter(call, c.Integer(length), Truth(), states, Chained(plain, outer), body)
      .Import();
}

void AddLoops(Handlers& handlers) {
  handlers["Loop"] = {ImportLoop, Handler::kAny, "body", Handler::kAny};
  handlers["Scan"] = {ImportScan, Handler::kAny,
                      "body directions num_scan_inputs scan_input_axes scan_input_directions "
                      "scan_output_axes scan_output_directions",
                      Handler::kAny};
}

}  // namespace rocket::onnx
