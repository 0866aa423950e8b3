// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3588/encoder.h"

#include <map>

#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {
namespace {

class TaskEncoder : public npu::Encoder {
 public:
  explicit TaskEncoder(const Target& target)
      : chains_tables_(target.chains && target.Allows(Form::kChainedTable)) {}

  std::optional<Task> Encode(const npu::NpuTask& task, npu::MemoryPlanner& memory) override {
    if (const auto* convolution = std::get_if<npu::ConvolutionTask>(&task.work))
      return EncodeConvolution(*convolution, ConstantsOf(*convolution, memory), chains_tables_);
    if (const auto* pool = std::get_if<npu::PoolTask>(&task.work)) return EncodePool(*pool);
    if (const auto* planes = std::get_if<npu::PlaneTask>(&task.work)) return EncodePlanes(*planes);
    if (const auto* atoms = std::get_if<npu::ElementwiseTask>(&task.work))
      return EncodeElementwise(*atoms);
    if (const auto* resize = std::get_if<npu::EnlargeTask>(&task.work))
      return EncodeEnlargement(*resize);
    if (const auto* product = std::get_if<npu::MatmulTask>(&task.work))
      return EncodeMatmul(*product);
    // A table is loaded by each task that uses it, and a resize leaves nothing to reset.
    return std::nullopt;
  }

 private:
  TileAddresses ConstantsOf(const npu::ConvolutionTask& task, npu::MemoryPlanner& memory) {
    const std::shared_ptr<const void> owner =
        task.half ? std::shared_ptr<const void>(task.half) : task.weights;
    const auto [found, added] = constants_.try_emplace(owner);
    if (added)
      found->second = task.half ? AddHalves(task, memory) : AddIntegers(*task.weights, memory);
    return found->second;
  }

  static TileAddresses AddIntegers(const npu::TileWeights& tile, npu::MemoryPlanner& memory) {
    const std::string recipe =
        fmt::format("{}, {} from {}, {}", tile.layer.WeightsRecipe(), tile.channels.count,
                    tile.channels.first, SharedZeroPoint(tile).value_or(0));
    return {memory.AddWeights(tile.layer.weights(), recipe, [&] { return PackWeights(tile); }),
            memory.AddConstant(PackCoefficients(tile))};
  }

  static TileAddresses AddHalves(const npu::ConvolutionTask& task, npu::MemoryPlanner& memory) {
    using Scope = npu::MemoryPlanner::Scope;
    const npu::ConvLayer& layer = task.layer();
    const Scope scope = layer.setup().depends_on_sizes ? Scope::kTheseSizes : Scope::kAnySize;
    const auto pack = [&] { return PackHalfWeights(layer); };
    return {scope == Scope::kTheseSizes
                ? memory.AddConstant(pack(), scope)
                : memory.AddWeights(layer.weights(), layer.WeightsRecipe(), pack),
            memory.AddConstant(PackHalfCoefficients(layer, *task.half), scope)};
  }

  bool chains_tables_;
  // Later tasks share what earlier ones have added. A key does not keep its weights in memory.
  std::map<std::weak_ptr<const void>, TileAddresses, std::owner_less<>> constants_;
};

}  // namespace

std::unique_ptr<npu::Encoder> MakeEncoder(const Target& target) {
  return std::make_unique<TaskEncoder>(target);
}

}  // namespace rocket::rk3588
