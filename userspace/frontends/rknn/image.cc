// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/image.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/npu/chips.h"

namespace rocket::rknn {
namespace {

constexpr int kMaxImageChannels = 4;

std::vector<ChannelConversion> ConversionOf(const Entry& image, int channels,
                                            const Normalisation& normalisation) {
  const bool pixels = !normalisation.means.empty();
  Require(channels <= kMaxImageChannels && (!pixels || std::ssize(normalisation.means) >= channels),
          "'{}' is no image of {} channels", image.name, channels);
  std::vector<ChannelConversion> conversion(channels, {1, -128});
  for (int i = 0; pixels && i < channels; ++i) {
    const double gain = 1.0 / normalisation.deviations[i] / image.quantization.scale();
    conversion[i] = {gain, image.quantization.zero_point() - normalisation.means[i] * gain};
  }
  return conversion;
}

}  // namespace

bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  std::vector<std::vector<Task>>& tasks) {
  const TaskDecoder& decoder = DecoderFor(*file.chip);
  const Entry& image = file.tensors[index];
  const auto reads = [&](const Task::Relocation& one) { return one.target.buffer == index; };
  bool packed = false, otherwise = false;
  TaskFields fields(*file.chip);
  for (std::vector<Task>& of_node : tasks) {
    for (Task& task : of_node) {
      fields.Apply(task);
      if (std::ranges::none_of(task.relocations, reads)) continue;
      const int channels = decoder.Decode(fields).image_channels;
      (channels > 0 ? packed : otherwise) = true;
      Require(channels == 0 ||
                  decoder.SetImageConverter(task, ConversionOf(image, channels, normalisation)),
              "the mean and deviation of '{}' do not suit its scale", image.name);
    }
  }
  if (packed && otherwise) {
    Fail(ErrorKind::kUnsupported, "'{}' is read both through the image converter and without it",
         image.name);
  }
  return packed;
}

}  // namespace rocket::rknn
