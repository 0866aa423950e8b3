// SPDX-License-Identifier: MIT
// Matrix products, and norms with no host step.
#include <numeric>

#include "selftests/network_check.h"
#include "selftests/norm_case.h"
#include "selftests/suites.h"
#include "selftests/unchecked_device.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/matmul_engine.h"

namespace rocket::selftest {
namespace {

// Returns whole numbers, whose sums are exact in any order. Each row holds 127, so that int8 needs
// no scale.
std::vector<float> WholeRows(Random& random, size_t count, int depth) {
  std::vector<float> values(count * depth);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = i % depth == 0 ? 127 : random.Between(-127, 127);
  return values;
}

void CheckMatmul(Context& context, int core, Precision precision, const MatmulShape& shape,
                 const std::vector<int>& row_counts) {
  Random random(shape.depth);
  const size_t depth = shape.depth, columns = shape.columns;
  std::vector<int8_t> weights(shape.batch * columns * depth);
  for (int8_t& weight : weights) weight = random.Between(-8, 7);
  UncheckedDevice board(context.device());
  PoisonedDevice device(board, 1);
  MatmulEngine engine(device, precision, shape, 0, core);
  engine.SetWeights(DataType::kInt8, ToBytes(weights));
  const uint64_t before = device.InterruptCount(core);
  for (const int rows : row_counts) {
    const std::vector<float> input = WholeRows(random, size_t{1} * shape.batch * rows, depth);
    std::vector<float> output(shape.batch * columns * rows);
    engine.Run(rows, input, output);
    size_t exact = 0;
    for (size_t i = 0; i < output.size(); ++i) {
      const float* const row = &input[i / columns * depth];
      const int8_t* const kernel = &weights[(i / columns / rows * columns + i % columns) * depth];
      exact += output[i] == std::inner_product(row, row + depth, kernel, 0.0);
    }
    context.Check(exact == output.size(), "with {} row(s), {} of {} sums are exact", rows, exact,
                  output.size());
  }
  context.Check(device.InterruptCount(core) - before >= row_counts.size(),
                "core {} raised too few interrupts", core);
}

void CheckNorm(Context& context, int core, const NormSpec& spec, const NormError& bound) {
  const NormCase one(spec);
  PoisonedDevice device(context.device(), 1);
  Session session(device, Compile(one.graph, OptionsFor(device, {.norm_form = NormForm::kNpu})),
                  core);
  for (const Placement& placement : session.program().placements) {
    context.Check(placement.on_npu(), "{} runs on the CPU: {}", placement.name, placement.why_cpu);
  }
  CheckScores(context, ScoreLayers(one.graph, session, {{one.input}}));
  context.Check(session.jobs().size() == 1, "it took {} submits", session.jobs().size());
  const NormError error = one.ErrorIn(session);
  context.Note(fmt::format("the norm is off by {:.2f} steps RMS, and {:.2f} at most", error.rms,
                           error.most));
  context.Check(error.rms <= bound.rms && error.most <= bound.most, "the bounds are {} and {}",
                bound.rms, bound.most);
}

}  // namespace

void AddTransformers(Cases& cases, int core) {
  for (const Precision precision : {Precision::kFp16, Precision::kInt8, Precision::kInt4}) {
    const auto add = [&](const char* name, const char* description, MatmulShape shape,
                         const std::vector<int>& rows) {
      cases.push_back(
          {fmt::format("core{}.matmul.{}.{}", core, Name(precision), name), description,
           [=](Context& context) { CheckMatmul(context, core, precision, shape, rows); }});
    };
    add("rows", "Resident weights give exact sums as the rows go up and down.", {1, 16, 160, 80},
        {16, 1, 3, 11, 2});
    add("tiles", "A batch of odd sizes gives exact sums in several tasks.", {2, 70, 4090, 9}, {70});
  }
  const auto add = [&](const char* name, const char* description, NormSpec spec, NormError bound) {
    cases.push_back({fmt::format("core{}.norm.{}", core, name), description,
                     [=](Context& context) { CheckNorm(context, core, spec, bound); }});
  };
  add("rms", "An RMSNorm runs through scratch and lookup tables.",
      {.centred = false, .affine = true}, {0.35, 1.2});
  add("mlp", "A LayerNorm, two layers, a GELU and an add are one submit.",
      {.spread = 4, .affine = true, .in_mlp = true}, {0.7, 2.4});
}

}  // namespace rocket::selftest
