// SPDX-License-Identifier: MIT
// `rocket bench` for a GGUF file. It models the Programs that the ggml backend would run.
#include "tools/cli/tokens.h"

#include <map>

#include "tools/cli/report.h"
#include "userspace/base/text.h"
#include "userspace/frontends/gguf/gguf.h"
#include "userspace/npu/chips.h"
#include "userspace/program/estimate.h"
#include "userspace/program/host_cost.h"
#include "userspace/runtime/linear_engine.h"

namespace rocket::cli {
namespace {

using Kind = cost::Span::Kind;
using npu::LinearPlan;

// The modelled microseconds of one pass through the model, and its counts.
struct Pass {
  double npu = 0, submits = 0, syncs = 0, staging = 0, host = 0;
  int64_t submit_count = 0, weight_bytes = 0, macs = 0;

  double total() const { return npu + submits + syncs + staging + host; }
};

class TokenModel {
 public:
  TokenModel(const LanguageModel& model, const LinearPlan& plan, double mhz)
      : model_(model), plan_(plan), mhz_(mhz) {}

  // The `rows` follow `context` tokens, and the last `logits` of them get their logits.
  Pass Of(int rows, int context, int logits) {
    Pass pass;
    for (const LanguageModel::Group& group : model_.groups) Add(group, rows, pass);
    Add({model_.head}, logits, pass);
    // Each row attends to those before it. The cache holds fp16, and is read once for all rows.
    const double pairs = rows * (context + (rows + 1) / 2.0);
    cost::HostWork attention =
        cost::TypicalWork(pairs * model_.scores, pairs * model_.attention_macs);
    attention.bytes += 2.0 * model_.cached_values * (context + rows);
    pass.host += attention.time();
    return pass;
  }

 private:
  void Add(const LanguageModel::Group& group, int rows, Pass& pass) {
    std::vector<MatmulLayout> panels;
    int64_t elements = group[0].depth;
    for (const auto& [depth, columns, packed] : group) {
      elements += columns;
      if (!packed || depth > LinearPlan::kMaxDepth) {
        pass.host += cost::TypicalWork(0, int64_t{rows} * depth * columns).time();
        continue;
      }
      // ggml copies each result out of our buffer.
      pass.host += cost::CopyWork(int64_t{4} * rows * columns).time();
      for (const MatmulLayout& panel : plan_.Panels(depth, columns)) panels.push_back(panel);
      pass.weight_bytes += int64_t{depth} * columns;
      pass.macs += int64_t{rows} * depth * columns;
    }
    // The host's norms, rotary positions, gates and sampling go over each input and result once.
    pass.host += cost::TypicalWork(rows * elements, 0).time();
    for (int count = 0; rows > 0 && !panels.empty(); rows -= count) {
      count = LinearPlan::RowsAtOnce(panels[0], rows);
      const auto launched = Transformed(
          panels, [&](const MatmulLayout& one) { return LinearPlan::Launch(one, count); });
      for (std::span<const MatmulLayout> left = launched; !left.empty();) {
        const size_t taken = LinearPlan::PanelsAtOnce(left);
        const cost::Estimate& estimate = EstimateOf(left.first(taken));
        pass.npu += estimate.npu_time;
        pass.submits += estimate.TimeOf(Kind::kSubmit);
        pass.syncs += estimate.TimeOf(Kind::kSync);
        pass.staging += estimate.TimeOf(Kind::kLayout);
        ++pass.submit_count;
        left = left.subspan(taken);
      }
    }
  }

  const cost::Estimate& EstimateOf(std::span<const MatmulLayout> panels) {
    const std::vector<int> key = LinearPlan::KeyOf(panels);
    const auto known = estimates_.find(key);
    if (known != estimates_.end()) return known->second;
    return estimates_.try_emplace(key, plan_.Compile(panels), DecoderFor, mhz_).first->second;
  }

  const LanguageModel& model_;
  const LinearPlan& plan_;
  double mhz_;
  std::map<std::vector<int>, cost::Estimate> estimates_;
};

}  // namespace

int BenchTokens(const Options& options, ByteView file) {
  Require(
      options.calibrate.empty() && options.shapes.empty() && options.signature.empty() &&
          options.inputs.empty() && options.trace.empty() && options.runs.value_or(0) == 0,
      "{} is only modelled, so it takes no --calibrate, --shape, --signature, --input, --trace or "
      "--runs. To time it, use: rocket exec -- llama-bench",
      options.model);
  const LanguageModel model = WithContext(options.model, [&] { return ReadGguf(file); });
  double weights = 1.0 * model.head.depth * model.head.columns;
  for (const LanguageModel::Group& group : model.groups) {
    for (const LanguageModel::Matrix& matrix : group)
      weights += 1.0 * matrix.depth * matrix.columns;
  }
  Require(weights <= 0x1p37, "{} has over 137 billion weights, which no board holds",
          options.model);
  const auto device = OpenDeviceToCompileFor(options);
  LinearPlan plan = LinearPlanFor(*device);
  if (std::ranges::count(options.choices, "--cores one") > 0) plan.cores = 1;
  const hw::Chip& chip = *plan.target.chip;
  const double mhz = ClockFor(options, *device, chip);
  TokenModel tokens(model, plan, mhz);
  Json report{{"architecture", model.architecture},
              {"soc", chip.name},
              {"mhz", mhz},
              {"cores", plan.cores},
              {"context", options.context}};
  Table table{
      {"", "tokens", "ms", "NPU", "submits", "syncs", "staging", "llama.cpp", "tokens/s", "limit"}};
  const auto add = [&](const char* name, int rows, const Pass& pass) {
    const double limit =
        std::max(cost::MemoryTime(chip, {.weight_bytes = pass.weight_bytes}, plan.cores),
                 pass.macs / (plan.cores * chip.rates.macs_per_cycle * mhz));
    const double rate = 1e6 * rows / pass.total(), most = limit > 0 ? 1e6 * rows / limit : 0;
    report[name] = {{"tokens", rows},
                    {"total_us", pass.total()},
                    {"npu_us", pass.npu},
                    {"submits_us", pass.submits},
                    {"syncs_us", pass.syncs},
                    {"layout_us", pass.staging},
                    {"cpu_us", pass.host},
                    {"submits", pass.submit_count},
                    {"weight_bytes", pass.weight_bytes},
                    {"tokens_per_second", rate},
                    {"limit_tokens_per_second", most}};
    auto& row = table.emplace_back(std::vector<std::string>{name, std::to_string(rows)});
    for (const double us :
         {pass.total(), pass.npu, pass.submits, pass.syncs, pass.staging, pass.host})
      row.push_back(fmt::format("{:.1f}", us / 1e3));
    for (const double value : {rate, most}) row.push_back(fmt::format("{:.1f}", value));
  };
  add("prompt", options.context, tokens.Of(options.context, 0, 1));
  add("decode", 1, tokens.Of(1, options.context, 1));
  add("draft", 4, tokens.Of(4, options.context, 4));
  if (options.json) return PrintJson(report), kExitDone;
  fmt::print("{}, modelled on {} core(s) of an {} at {:.0f} MHz, with a prompt of {} tokens\n",
             model.architecture, plan.cores, chip.name, mhz, options.context);
  Print(table);
  fmt::print(
      "the limit is that of the weights' bytes, or of their multiply-accumulates if those take "
      "longer\n");
  return kExitDone;
}

}  // namespace rocket::cli
