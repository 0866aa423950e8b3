// SPDX-License-Identifier: MIT
#include "userspace/compiler/constants.h"
#include "userspace/compiler/conv_task.h"
#include "userspace/compiler/decline.h"
#include "userspace/compiler/npu_operator.h"

namespace rocket::compiler {
namespace {

class NpuConvolution : public NpuOperator {
 public:
  NpuConvolution(const ConvLayer& layer, OutputForm form) : layer_(layer) {
    // A tile's channels share one multiplier. If their scales lie too far apart, try narrower
    // tiles.
    for (int max_channels = kMaxDimension;; max_channels /= 2) {
      tiles_ = TileConvolution(layer_, max_channels);
      try {
        stages_.clear();
        for (const Tile& tile : tiles_)
          stages_.push_back(PlanOutputStage(layer_, tile.channels, form));
        return;
      } catch (const Declined&) {
        if (max_channels == layer_.pass_channels()) throw;
      }
    }
  }

  int64_t output_group_stride() const override {
    const int64_t pixels = int64_t{layer_.output().height()} * layer_.output().width();
    return layer_.depthwise() ? RoundUp(pixels, 4) : pixels;
  }

  int written_channels() const override { return layer_.output_channels(); }

  size_t tasks_per_image() const override { return CountTasks(tiles_); }

  std::vector<Task> Emit(const Cube& input, const Cube& output,
                         MemoryPlanner& memory) const override {
    std::vector<Task> tasks;
    for (size_t i = 0; i < tiles_.size(); ++i) {
      const ChannelRange channels = tiles_[i].channels;
      const TileConstants constants{
          memory.AddConstant(PackWeights(layer_, channels, stages_[i])),
          memory.AddConstant(PackCoefficients(layer_, channels, stages_[i])),
          memory.AddConstant(PackShiftWord(stages_[i]))};
      for (int image = 0; image < layer_.input().batch(); ++image) {
        for (const RowWindow& rows : tiles_[i].rows) {
          tasks.push_back(
              Encode({layer_, channels, rows, stages_[i], constants, input, output, image}));
        }
      }
    }
    return tasks;
  }

 private:
  ConvLayer layer_;
  std::vector<Tile> tiles_;
  std::vector<OutputStage> stages_;
};

}  // namespace

std::unique_ptr<NpuOperator> PlanConvolution(const Graph& graph, const Operator& op,
                                             const CompileOptions& options) {
  return std::make_unique<NpuConvolution>(ConvLayer(graph, op, options.channel_form),
                                          options.output_form);
}

}  // namespace rocket::compiler
