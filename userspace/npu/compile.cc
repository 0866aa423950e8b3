// SPDX-License-Identifier: MIT
#include "userspace/npu/compile.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/ir/validate.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compilation.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/half_regions.h"
#include "userspace/npu/joins.h"
#include "userspace/npu/row_copy.h"
#include "userspace/npu/segments.h"
#include "userspace/passes/detectors.h"
#include "userspace/passes/patterns.h"
#include "userspace/passes/rewrites.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

using npu::Compilation;

// docs/hazards.md gives the output floor this number.
constexpr int kFloorHazard = 16;

void CalibratePass(Compilation& c) {
  const auto on_npu = [&](const Graph& graph) {
    std::vector<bool> outputs(graph.tensors.size(), true);
    for (const Placement& one : PlaceOperators(graph, c.options))
      outputs[one.output] = one.on_npu();
    return outputs;
  };
  Calibrated calibrated = Quantise(c.graph, *c.samples, on_npu, c.progress);
  c.graph = std::move(calibrated.graph);
  c.report = std::move(calibrated.report);
}

void SplitJobsPass(Compilation& c) {
  if (c.options.cores == Cores::kLayers)
    npu::RemoveJoins(c.program, c.turns, DecoderFor(*c.program.chip));
}

void VerifyPass(Compilation& c) {
  for (const Form form : FormsOf(c.program).List()) {
    if (c.options.target.Allows(form)) continue;
    Fail(ErrorKind::kInternal, "a task has the form '{}', which is switched off", DefOf(form).name);
  }
  Verify(c.program, DecoderFor, c.options.output_form == OutputForm::kFloor ? kFloorHazard : -1);
}

struct CompilerPass {
  std::string_view name;
  void (*run)(Compilation&);
};

// docs/architecture.md says what each of these does.
constexpr CompilerPass kPasses[] = {
    {"match-patterns", [](Compilation& c) { FusePatterns(c.graph); }},
    {"fuse-detectors", [](Compilation& c) { FuseAnchors(c.graph), SeparateRequantising(c.graph); }},
    {"calibrate", CalibratePass},
    {"choose-precision", [](Compilation& c) { c.decisive = DecisiveTensors(c.graph); }},
    {"tabulate", [](Compilation& c) { c.exact = Tabulate(c.graph); }},
    {"fold-padding", [](Compilation& c) { FoldPadding(c.graph); }},
    {"choose-fp16", [](Compilation& c) { c.half = npu::ChooseHalves(c.graph, c.options); }},
    {"partition", npu::PartitionGraph},
    {"schedule", [](Compilation& c) { c.events = Schedule(c.partition, c.graph.outputs); }},
    {"fuse-transposes", npu::FuseTransposes},
    {"share-cores", npu::ShareCores},
    {"allocate", npu::Allocate},
    {"encode", [](Compilation& c) { Assemble(c, *EncoderFor(c.options.target)); }},
    {"split-jobs", SplitJobsPass},
    {"verify", VerifyPass},
};

const CompilerPass* FindPass(std::string_view name) {
  const CompilerPass* const pass = std::ranges::find(kPasses, name, &CompilerPass::name);
  Require(pass != std::end(kPasses), "there is no pass '{}'", name);
  return pass;
}

// Runs the passes from `first` to the end of `last`.
void RunPasses(Compilation& compilation, const CompilerPass* first, std::string_view last) {
  for (const CompilerPass* end = FindPass(last) + 1; first < end; ++first) first->run(compilation);
}

// Runs the passes that follow calibration, up to the end of `last`.
void CompileTo(Compilation& compilation, std::string_view last) {
  Validate(compilation.graph);
  RunPasses(compilation, FindPass("calibrate") + 1, last);
}

}  // namespace

Graph Simplify(Graph graph) {
  Compilation compilation{.graph = std::move(graph), .numbered = {}};
  RunPasses(compilation, kPasses, FindPass("calibrate")[-1].name);
  return std::move(compilation.graph);
}

Calibrated Calibrate(Graph graph, const Samples& samples, const CompileOptions& options,
                     const Progress& progress) {
  Compilation compilation{std::move(graph), options, &samples, progress, {}, /*numbered=*/{}};
  RunPasses(compilation, FindPass("calibrate"), "calibrate");
  return {std::move(compilation.graph), std::move(compilation.report)};
}

Program Compile(const Graph& graph, const CompileOptions& options) {
  Compilation compilation{graph, options};
  CompileTo(compilation, "verify");
  return std::move(compilation.program);
}

std::vector<Placement> PlaceOperators(const Graph& graph, const CompileOptions& options) {
  Compilation compilation{graph, options};
  CompileTo(compilation, "partition");
  return std::move(compilation.program.placements);
}

std::vector<std::string> PassNames() {
  return Transformed(kPasses, [](const CompilerPass& pass) { return std::string(pass.name); });
}

std::vector<ListedStep> ListAfter(std::string_view pass, const Graph& graph,
                                  const CompileOptions& options) {
  Compilation compilation{graph, options};
  CompileTo(compilation, pass);
  return List(compilation);
}

Program CompileWithPlan(const Graph& graph, CompileOptions options, const LayerPlan& plan) {
  Validate(graph);
  Compilation compilation{graph, options.KeepPlain()};
  npu::PartitionAsPlanned(compilation, plan);
  RunPasses(compilation, FindPass("schedule"), "encode");
  return std::move(compilation.program);
}

Program CompileRowCopy(const StridedRows& rows, int64_t output_stride, bool flips,
                       const Target& target) {
  const Shape shape{1, 1, ToSize(rows.row_bytes / kAtomBytes), ToSize(rows.rows * kGroupChannels)};
  const Tensor bytes{"rows", DataType::kInt8, shape, {{1}, {0}}};
  Graph graph = npu::AffineLayer(bytes, bytes, npu::UniformAffine(bytes, 1), Activation::kNone);
  graph.inputs = graph.operators[0].inputs;
  graph.outputs = graph.operators[0].outputs;
  if (flips) {
    Lookup flip{Bytes(256)};
    for (int byte = 0; byte < 256; ++byte) flip.table[byte] = byte ^ 0x80;
    graph = {};
    graph.inputs = {graph.Add(bytes)};
    graph.outputs = {graph.Apply(flip, graph.inputs[0], bytes)};
  }
  const CompileOptions options{.reuse_memory = true, .target = target};
  Compilation compilation{graph, options};
  CompileTo(compilation, "partition");
  std::vector<npu::CubePlacement>& cubes = compilation.partition.cubes;
  cubes[graph.outputs[0]].stride = output_stride / kAtomBytes;
  cubes[graph.inputs[0]].stride = rows.stride / kAtomBytes;
  RunPasses(compilation, FindPass("schedule"), "verify");
  return std::move(compilation.program);
}

}  // namespace rocket
