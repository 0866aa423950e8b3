// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/vendor_case.h"

#include <algorithm>

#include "userspace/base/base64.h"
#include "userspace/lab/evidence/description.h"
#include "userspace/lab/evidence/vendor_weights.h"
#include "userspace/lab/evidence/words.h"

namespace rocket::evidence {
namespace {

int IndexOf(const Json& file, const Json& name) {
  const Json& tensors = List(file, "tensors");
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const Json& tensor) { return tensor.at("name") == name; });
  Require(found != tensors.end(), "there is no tensor {}", Printable(name.dump()));
  return static_cast<int>(found - tensors.begin());
}

std::vector<size_t> TasksOfPlan(const Json& file, const std::string& plan) {
  std::vector<size_t> indices;
  for (const Json& index : List(file.at("plans"), plan.c_str(), true)) {
    indices.push_back(Number(index, "a task's index", 0, List(file, "tasks").size() - 1));
  }
  Require(indices.size() <= file["tasks"].size(), "a plan has more tasks than the file");
  return indices;
}

Task LoadTask(const hw::Chip& chip, const Json& file, size_t index) {
  const std::vector<uint64_t> words = WordsOf(chip, file["tasks"][index]);
  Task task = TaskFromWords(chip, words);
  for (const Json& relocation : List(file["task_info"].at(index), "relocations", true)) {
    const size_t word = Member(relocation, "word");
    Require(word < task.words.size() && task.words[word] == words[word],
            "task {} has no register write at word {}", index, word);
    task.relocations.push_back(
        {word, {IndexOf(file, relocation.at("tensor")), hw::Command::FromWord(words[word]).value}});
  }
  return task;
}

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
  const int source = IndexOf(file, op.at("inputs").at(0));
  const bool from_host = file["tensors"][source].at("role") == "input";
  Layer layer{
      .options = {ChannelForm::kTrueCount},
      .input = {source, 0},
      .output = {IndexOf(file, op.at("outputs").at(0)), 0},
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
  const int stored = IndexOf(file, op["inputs"].at(1));
  UnpackConvolution(whole, conv, input, output, whole.program.buffers[stored].constants,
                    List(file["tensors"][stored], "native_shape"), layer);
  return layer;
}

}  // namespace

Program VendorProgram(const Json& file, const std::string& plan) {
  Program program;
  for (const Json& tensor : List(file, "tensors")) {
    const Json& data = tensor.at("data_base64");
    BufferPlan buffer{Member(tensor, "size"),
                      data.is_null() ? Bytes() : DecodeBase64(data.get_ref<const std::string&>()),
                      tensor.at("name"), tensor.at("role") == "input"};
    Require(data.is_null() || std::ssize(buffer.constants) == buffer.size,
            "'{}' holds {} bytes, not {}", Printable(buffer.name), buffer.constants.size(),
            buffer.size);
    program.buffers.push_back(std::move(buffer));
  }
  NpuStep step;
  for (const size_t index : TasksOfPlan(file, plan))
    step.tasks.push_back(LoadTask(*program.chip, file, index));
  program.steps.emplace_back(std::move(step));
  return program;
}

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

}  // namespace rocket::evidence
