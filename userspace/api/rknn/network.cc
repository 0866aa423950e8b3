// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/network.h"

#include <charconv>
#include <cmath>
#include <sstream>

#include "userspace/frontends/model.h"

namespace rocket::rknn_api {
namespace {

std::vector<float> NumbersIn(const char* variable) {
  const char* const text = std::getenv(variable);
  std::istringstream list(text == nullptr ? "" : text);
  std::vector<float> numbers;
  for (std::string word; std::getline(list >> std::ws, word, ',');) {
    float& number = numbers.emplace_back();
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    Require(error == std::errc() && end == word.data() + word.size() && std::isfinite(number),
            "{} has '{}', which is no number; it is a list such as 123.7,116.3,103.5", variable,
            word);
  }
  return numbers;
}

// An ONNX file does not say which axis has the channels. It is the second, unless only the last is
// small enough for an image's.
bool LooksChannelsLast(const Shape& shape) {
  const auto few = [](int size) { return size >= 1 && size <= 4; };
  return shape.size() == 4 && few(shape[3]) && !few(shape[1]);
}

Port SourcePort(const Tensor& own, bool is_input, bool channels_last) {
  Port port{own.Like(), is_input, channels_last};
  std::ranges::replace(port.tensor.shape, kOpenSize, 0);
  if (channels_last) port.tensor.shape = ToChannelsFirst(port.tensor.shape);
  return port;
}

}  // namespace

Network::Network(SourceFile file)
    : device_(OpenNpu()),
      info_(device_.Get().info()),
      is_tflite_(LooksLikeTflite(file.contents())) {
  if (LooksLikeRknn(file.contents())) {
    file_ = std::make_shared<SourceFile>(std::move(file));
    graphs_ = WithContext(file_->name(), [&] { return DescribeRknn(file_->contents()); });
    try {
      device_.Get().RequireChip(*graphs_[0].chip);
    } catch (const Error& error) {
      throw CodedError(RKNN_ERR_TARGET_PLATFORM_UNMATCH,
                       fmt::format("{}: {}", file_->name(), error.what()));
    }
    return;
  }
  means_ = NumbersIn("ROCKET_MEAN");
  deviations_ = NumbersIn("ROCKET_STD");
  const size_t count = std::max(means_.size(), deviations_.size());
  if (means_.size() <= 1) means_.assign(count, means_.empty() ? 0 : float{means_[0]});
  if (deviations_.size() <= 1)
    deviations_.assign(count, deviations_.empty() ? 1 : float{deviations_[0]});
  Require(means_.size() == deviations_.size() &&
              std::ranges::all_of(deviations_, [](float one) { return one > 0; }),
          "ROCKET_STD must have a positive number for each of ROCKET_MEAN's, or one for all");
  source_ = std::make_shared<InheritedModel>(
      device_, std::make_unique<Model>(std::move(file), ImportOptions(),
                                       WithEnvironment({.reuse_memory = true})));
  for (const Tensor& input : source_->original().inputs())
    channels_last_.push_back(is_tflite_ || LooksChannelsLast(input.shape));
}

std::unique_ptr<Model> Network::Open(size_t graph, int plan, bool splits) const {
  ImportOptions import{.core = plan, .normalised_inputs = true};
  for (const RknnPort& port : graphs_[graph].inputs)
    import.input_shapes.push_back(ToChannelsLast(port.tensor.shape));
  return std::make_unique<Model>(SourceFile(file_->contents()), import,
                                 CompileOptions{.cores = splits ? Cores::kLayers : Cores::kOne});
}

std::shared_ptr<const InheritedModel> Network::ModelFor(size_t graph, const CoreChoice& choice) {
  if (source_) return source_;
  const int plan = choice.splits || !graphs_[graph].has_plan_for_each_core ? 0 : choice.home;
  const std::lock_guard lock(mutex_);
  std::weak_ptr<const InheritedModel>& known = models_[{graph, choice.file, plan, choice.splits}];
  if (auto model = known.lock()) return model;
  file_->RequireUnchanged();
  auto model = std::make_shared<const InheritedModel>(choice.file == 0 ? device_ : OpenNpu(),
                                                      Open(graph, plan, choice.splits));
  file_->RequireUnchanged();
  file_->ReleasePages(file_->contents().size());
  for (const std::string& warning : model->program().warnings)
    std::fprintf(stderr, "rocket: warning: %s\n", Printable(warning).c_str());
  known = model;
  return model;
}

Port Network::InputPort(size_t graph, size_t index, const Tensor& own) const {
  if (is_compiled()) {
    const auto& [tensor, group_channels, means, deviations] = graphs_[graph].inputs[index];
    const bool real = IsFloat(tensor.type) || tensor.quantised();
    return {tensor,
            true,
            true,
            group_channels,
            real ? means : std::vector<float>(),
            real ? deviations : std::vector<float>()};
  }
  Port port = SourcePort(own, true, channels_last_[index]);
  port.lacks_normalisation = means_.empty() || own.rank() != 4 || own.integral();
  if (!port.lacks_normalisation) port.means = means_, port.deviations = deviations_;
  return port;
}

Port Network::OutputPort(size_t graph, size_t index, const Tensor& own) const {
  if (!is_compiled()) return SourcePort(own, false, is_tflite_);
  return {graphs_[graph].outputs[index].tensor, false, false,
          graphs_[graph].outputs[index].group_channels};
}

}  // namespace rocket::rknn_api
