// SPDX-License-Identifier: MIT
#include "userspace/lab/rk3576/vendor_case.h"

#include "userspace/lab/rk3576/description.h"
#include "userspace/lab/rk3576/vendor_weights.h"

namespace rocket::evidence::rk3576 {
namespace {

Tensor Features(const Json& op, const std::string& side) {
  const Json& shape = op.at(side + "_shape");
  const Json& quantization = op.at(side + "_quant");
  if (shape.size() != 4 || shape[0] != 1) Unsupported("the shape " + shape.dump());
  return FeatureMap(side.c_str(), shape[1], shape[2], shape[3], quantization.at("scale"),
                    quantization.at("zero_point"));
}

// The vendor rounds up the planes that it writes, all but a lone pixel.
int64_t WrittenStride(const Tensor& tensor) {
  const int64_t pixels = int64_t{tensor.height()} * tensor.width();
  return pixels == 1 ? 1 : RoundUp(pixels, 4);
}

Activation ActivationOf(const std::string& kind) {
  if (kind == "Conv") return Activation::kNone;
  if (kind == "ConvRelu") return Activation::kRelu;
  // The file does not give the bounds. If they are not ReLU6's, the clamps will differ.
  if (kind == "ConvClip") return Activation::kRelu6;
  Unsupported(kind);
}

Layer LoadLayer(const Json& file, size_t index, const Case& whole) {
  const Json& op = file["graph"]["ops"][index];
  const std::string kind = op.at("op");
  if (op.at("dtype") != "int8") Unsupported(op["dtype"].get<std::string>() + " " + kind);
  const bool pools = kind == "AveragePool" || kind == "MaxPool";
  const Activation activation = pools ? Activation::kNone : ActivationOf(kind);
  const Tensor input = Features(op, "input");
  const Tensor output = Features(op, "output");
  const int source = TensorIndex(file, op.at("inputs").at(0));
  const bool from_host = file["tensors"][source].at("role") == "input";
  Layer layer{
      .options = {ChannelForm::kTrueCount},
      .input = {source, 0},
      .output = {TensorIndex(file, op.at("outputs").at(0)), 0},
      .input_stride = from_host ? int64_t{input.height()} * input.width() : WrittenStride(input),
      .output_stride = WrittenStride(output)};
  const std::vector<size_t> plan = TasksOfPlan(file, "core0");
  for (size_t i = 0; i < plan.size(); ++i) {
    if (file["task_info"][plan[i]].at("op") == index) layer.tasks.push_back(i);
  }
  if (layer.tasks.empty()) Unsupported("an operator without tasks");
  if (pools) {
    layer.graph = GraphOf(
        kind == "MaxPool" ? Operator::Kind(MaxPool{WindowOf(op)}) : AveragePool{WindowOf(op)},
        input, output);
    return layer;
  }

  const int64_t groups = Member(op, "groups", 1);
  if (groups > 1 && (groups != input.channels() || groups != output.channels())) {
    Unsupported("grouped convolution");
  }
  const Convolution conv{.window = WindowOf(op), .depthwise = groups > 1, .activation = activation};
  const int stored = TensorIndex(file, op["inputs"].at(1));
  UnpackConvolution(whole, conv, input, output, whole.program.buffers[stored].constants,
                    List(file["tensors"][stored], "native_shape"), layer);
  return layer;
}

}  // namespace

Case VendorCase(const Json& file) {
  Case result{VendorProgram(file, "core0")};
  result.tasks = DecodeTasks(result.program);
  for (const Json& op : List(file.at("graph"), "ops")) {
    result.parts.push_back({op.at("op"), [&file, index = result.parts.size()](const Case& whole) {
                              return LoadLayer(file, index, whole);
                            }});
  }
  return result;
}

}  // namespace rocket::evidence::rk3576
