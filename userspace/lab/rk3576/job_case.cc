// SPDX-License-Identifier: MIT
// Recovers the operators of a job folder from its description and its .npy files.
#include <filesystem>

#include "userspace/base/file.h"
#include "userspace/ir/npy.h"
#include "userspace/ir/validate.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {
namespace {

// The generator chooses the plane that holds the rows.
Json MatmulAsConvolution(const Json& op, const Json& shape) {
  return {{"type", "conv2d"},
          {"dtype", op.at("dtype")},
          {"in_channels", op.at("k")},
          {"out_channels", op.at("n")},
          {"in_height", shape.at(1)},
          {"out_height", shape.at(1)},
          {"in_width", shape.at(2)},
          {"out_width", shape.at(2)},
          {"kernel", {1, 1}},
          {"stride", {1, 1}},
          {"pad", {0, 0}},
          {"in_zero_point", 0},
          {"weight_zero_point", 0},
          {"out_zero_point", 0},
          {"in_scale", 1},
          {"weight_scale", op.at("scale")},
          {"out_scale", 1},
          {"flat_weights", true}};
}

class PartLoader {
 public:
  PartLoader(const std::string& file, const Json& job, const JobImage& image, size_t index)
      : folder_(std::filesystem::path(file).parent_path()),
        image_(image),
        cube_(image.expectations[index]),
        layout_(job["expect"][index]["layout"]),
        op_(job.at("op")) {
    if (op_.at("type") == "chain") {
      op_ = job["op"].at("layers").at(index);
      prefix_ = fmt::format("layer{}_", index);
      if (index > 0) producer_ = &image.expectations[index - 1];
    }
    if (op_.contains("lowered_to")) op_ = Json(op_["lowered_to"]);
    if (op_.at("type") == "matmul") op_ = MatmulAsConvolution(op_, layout_["shape"]);
  }

  std::string name() const { return op_["type"]; }

  Layer Load(const Case& whole) const {
    if (op_.at("dtype") != "int8") Unsupported(op_["dtype"].get<std::string>() + " " + name());
    if (op_.contains("activation"))
      Unsupported(op_["activation"].get<std::string>() + " table fused into a convolution");
    const bool pools = name() == "avg_pool2d" || name() == "max_pool2d";
    if (!pools && name() != "conv2d" && name() != "depthwise_conv2d") Unsupported(name());

    Layer layer{.output = StartOf(cube_), .output_stride = cube_.group_stride / kAtomBytes};
    Require(layer.output_stride > 0, "group_stride is too small");
    for (size_t i = 0; i < whole.tasks.size(); ++i) {
      if (WritesOutput(whole.tasks[i])) layer.tasks.push_back(i);
    }
    Require(!layer.tasks.empty(), "no task writes an expected output");
    const TaskFields& first = whole.tasks[layer.tasks[0]];
    layer.graph = pools ? PoolGraph() : ConvolutionGraph();
    if (!pools) layer.options = OptionsOf(whole.program, first, layer.graph);

    const Tensor& input = layer.graph.tensors[0];
    const auto source = first.Target(pools ? ppu_rdma::kSourceAddress : cna::kFeatureAddress);
    layer.input = producer_ != nullptr ? StartOf(*producer_)
                                       : BufferRef{source.value_or(BufferRef{}).buffer, 0};
    layer.input_stride = producer_ != nullptr
                             ? producer_->group_stride / kAtomBytes
                             : RoundUp(int64_t{input.height()} * input.width(), pools ? 4 : 1);
    return layer;
  }

 private:
  BufferRef StartOf(const JobImage::Expectation& cube) const {
    return image_.Locate("an expected output", cube.address, cube.contents.size());
  }

  bool WritesOutput(const TaskFields& task) const {
    const std::optional<TaskOutput> output = Decoder().Decode(task).output;
    if (!output) return false;
    const BufferRef at = task.Target(*output->base).value_or(BufferRef{-1, 0});
    const BufferRef start = StartOf(cube_);
    return at.buffer == start.buffer && at.offset >= start.offset &&
           at.offset < start.offset + std::ssize(cube_.contents);
  }

  // The forms are the generator's choice, like its tiling.
  static CompileOptions OptionsOf(const Program& program, const TaskFields& task,
                                  const Graph& graph) {
    const bool padded =
        task[cna::kKind] == 0 && task[cna::kFetchChannels] % 32 == 0 &&
        task[core::kChannels] == RoundUp(graph.tensors[graph.outputs[0]].channels(), 32);
    const Scaling scaling = ScalingOf(program, task);
    return {padded ? ChannelForm::kPadded : ChannelForm::kTrueCount,
            scaling.positive_shift == scaling.negative_shift ? OutputForm::kEqualShifts
                                                             : OutputForm::kFloorWithLift};
  }

  Graph PoolGraph() const {
    const auto features = [&](const std::string& side) {
      return FeatureMap(side.c_str(), op_.at("channels"), op_.at(side + "_height"),
                        op_.at(side + "_width"), 1, op_.at("zero_point"));
    };
    if (cube_.width != op_.at("out_width")) Unsupported("split of a pool by columns");
    if (name() == "max_pool2d")
      return GraphOf(MaxPool{WindowOf(op_)}, features("in"), features("out"));
    const bool counts = op_.value("count_include_pad", false);
    return GraphOf(AveragePool{WindowOf(op_), Activation::kNone, counts}, features("in"),
                   features("out"));
  }

  Bytes Array(const std::string& name, DataType type, const Shape& shape) const {
    const std::string path = folder_ / (prefix_ + name + ".npy");
    const Bytes file = ReadFile(path);
    const Tensor tensor{name, type, shape};
    Validate(tensor);
    return WithContext(path, [&] {
      Require(IsNpy(file), "it is not a .npy file");
      return DecodeNpy(file, tensor);
    });
  }

  // Returns the operator's channel for each channel of this output.
  std::vector<int> Channels(int count) const {
    std::vector<int> channels;
    for (int i = 0; i < layout_["shape"][0]; ++i) {
      const Json& map = layout_.at("channel_map");
      channels.push_back(
          Number(map.is_null() ? Json(Member(layout_, "first_channel") + i) : map.at(i),
                 "a channel", 0, count - 1));
    }
    return channels;
  }

  Graph ConvolutionGraph() const {
    const auto features = [&](const std::string& side) {
      return FeatureMap(side.c_str(), op_.at(side + "_channels"), op_.at(side + "_height"),
                        op_.at(side + "_width"), op_.at(side + "_scale"),
                        op_.at(side + "_zero_point"));
    };
    Tensor input = features("in");
    Tensor output = features("out");
    const Convolution conv{.window = WindowOf(op_), .depthwise = name() == "depthwise_conv2d"};
    const int depth = conv.depthwise ? 1 : input.channels();
    Shape stored_shape{output.channels(), depth, conv.window.y.kernel, conv.window.x.kernel};
    if (op_.contains("flat_weights")) stored_shape.resize(2);
    const Bytes stored = Array("weights", DataType::kInt8, stored_shape);
    const Bytes all_biases = Array("bias", DataType::kInt32, {output.channels()});

    const std::vector<int> channels = Channels(output.channels());
    const int count = output.shape[3] = static_cast<int>(channels.size());
    if (conv.depthwise) input.shape[3] = count;
    // To pad a packed image with its zero point, the generator widens it, and the output with it.
    if (const int64_t width = cube_.row_stride / kAtomBytes; width > output.width()) {
      output.shape[2] = width;
      input.shape[2] = width * conv.window.x.stride;
    }

    Tensor weights{
        "weights",
        DataType::kInt8,
        {conv.depthwise ? 1 : count, conv.window.y.kernel, conv.window.x.kernel, input.channels()},
        {{}, {static_cast<int>(Member(op_, "weight_zero_point", -128, 127))}}};
    Validate(weights);
    weights.data.Edit().resize(weights.elements());
    const int64_t taps = weights.height() * weights.width();
    const Json& scales = op_.at("weight_scale");
    std::vector<int32_t> biases;
    for (int i = 0; i < count; ++i) {
      for (int64_t j = 0; j < depth * taps; ++j) {
        const int64_t at =
            conv.depthwise ? j * count + i : (i * taps + j % taps) * depth + j / taps;
        weights.data.Edit()[at] = stored[channels[i] * taps * depth + j];
      }
      weights.quantization.scales.push_back(scales.is_array() ? scales.at(channels[i]) : scales);
      biases.push_back(IntegerAt(DataType::kInt32, all_biases, channels[i]));
    }
    return GraphOf(conv, input, output, weights, biases);
  }

  std::filesystem::path folder_;
  const JobImage& image_;
  const JobImage::Expectation& cube_;
  const JobImage::Expectation* producer_ = nullptr;
  const Json& layout_;
  Json op_;
  std::string prefix_;
};

}  // namespace

Case JobCase(const std::string& file, const Json& job, const JobImage& image) {
  Case result{ToProgram(image)};
  for (size_t i = 0; i < image.expectations.size(); ++i) {
    const PartLoader loader(file, job, image, i);
    result.parts.push_back({loader.name(), std::bind_front(&PartLoader::Load, loader)});
  }
  return result;
}

}  // namespace rocket::evidence::rk3576
