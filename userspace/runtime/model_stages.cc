// SPDX-License-Identifier: MIT
// How a loaded Model finds, or compiles, the Programs for a run's sizes and data.
#include <algorithm>
#include <utility>

#include "userspace/base/digest.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/model.h"

namespace rocket {

void Model::RunStages(std::span<const Shape> shapes, const StageRunner& run) const {
  // A Stage is known by the shapes of the inputs and the answers of the Stages before it.
  Digest key;
  for (const Shape& shape : shapes) key.Add(ByteView(ToBytes(shape)));
  std::vector<SharedBytes> answers;
  double macs = 0, npu_macs = 0;
  const auto take = [&](const Stage& stage) {
    key.Add(ByteView(answers.emplace_back(ToBytes(run(stage)))));
    if (!stage.loaded) return;
    const std::shared_ptr<const LoadedProgram> current = Current(stage.loaded);
    for (const Placement& placement : current->program().placements) {
      macs += placement.macs;
      if (placement.on_npu()) npu_macs += placement.macs;
    }
    if (!stage.answer) latest_npu_share_ = macs > 0 ? npu_macs / macs : 1;
  };
  while (const std::shared_ptr<const Stage> stage = stages_.Find(key.Text())) {
    take(*stage);
    if (!stage->answer) return;
  }

  ImportOptions sized = import_;
  sized.input_shapes.assign(shapes.begin(), shapes.end());
  sized.Resolve(declared_);
  Require(importer_ != nullptr, "the model's input sizes are fixed");
  // The import starts from the beginning, and the Stages that have run already only answer it.
  StageCutter cutter;
  size_t asked = 0;
  sized.find_value = [&](const Graph& so_far, TensorId id, std::span<const TensorId> live) {
    StageCutter::Cut cut = cutter.Next(so_far, id, live);
    if (asked == answers.size()) take(*StageFor(key.Text(), std::move(cut), false));
    return answers[asked++];
  };
  std::unique_lock lock(compiling_);
  // Another thread may have compiled it while this one waited.
  std::shared_ptr<const Stage> last = stages_.Find(key.Text());
  if (!last || last->answer) {
    const DerivedCache::Use use(&derived_);
    derived_.StartRound();
    RequireUnchanged();
    Graph whole = importer_(sized);
    last = StageFor(key.Text(), cutter.Last(std::move(whole)), true);
  }
  lock.unlock();
  take(*last);
}

std::shared_ptr<const Stage> Model::StageFor(const std::string& key, StageCutter::Cut cut,
                                             bool last) const {
  if (std::shared_ptr<const Stage> kept = stages_.Find(key)) return kept;
  auto stage = std::make_shared<Stage>(
      Stage{nullptr, std::move(cut.sources), last ? std::nullopt : std::optional(cut.answer)});
  size_t bytes = 0;
  if (!cut.graph.outputs.empty()) {
    // The importer has simplified the graph that the last stage is cut from.
    if (!last) cut.graph = Simplify(std::move(cut.graph));
    Program program = CheckedFrom(cut.graph);
    bytes = OwnBytes(program);
    stage->loaded = std::make_shared<LoadedProgram>(*device_, std::move(program),
                                                    LoadedProgram::HostCopy::kDrop, &constants_);
    RequireUnchanged();
    ++compiles_;
  }
  stages_.Keep(key, stage, bytes);
  return stage;
}

// Estimates the memory that the Program will not share with those for other sizes.
size_t Model::OwnBytes(const Program& program) const {
  size_t bytes = PlanBytes(program);
  const auto add = [&](ByteView data) {
    if (!derived_.Holds(data) && !(file_ && file_->Holds(data))) bytes += data.size();
  };
  for (const Tensor& tensor : program.tensors) add(tensor.data);
  for (const BufferPlan& buffer : program.buffers) add(buffer.constants);
  return bytes;
}

std::shared_ptr<const LoadedProgram> Model::LoadedFor(std::span<const Shape> shapes) const {
  if (std::ranges::equal(shapes, inputs_, {}, {}, &Tensor::shape)) return loaded();
  std::shared_ptr<const LoadedProgram> found;
  RunStages(shapes, [&](const Stage& stage) {
    Require(!stage.answer, "the data decides some of the model's sizes");
    found = stage.loaded;
    return ByteView();
  });
  return found;
}

}  // namespace rocket
