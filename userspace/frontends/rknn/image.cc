// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/image.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/program/patch.h"
#include "userspace/program/task_fields.h"

namespace rocket::rknn {
namespace {

namespace cna = hw::rk3576::cna;

constexpr int kPackedInt8 = 6;

void SetConverter(Task& task, const Entry& image, int lanes, const Normalisation& normalisation) {
  const hw::Field* const fields[4][3] = {
      {&cna::kConverterScale0, &cna::kConverterShift0, &cna::kConverterOffset0},
      {&cna::kConverterScale1, &cna::kConverterShift1, &cna::kConverterOffset1},
      {&cna::kConverterScale2, &cna::kConverterShift2, &cna::kConverterOffset2},
      {&cna::kConverterScale3, &cna::kConverterShift3, &cna::kConverterOffset3}};
  const bool pixels = !normalisation.means.empty();
  Require(lanes <= 4 && (!pixels || std::ssize(normalisation.means) >= lanes),
          "'{}' is no image of {} channels", image.name, lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const double gain =
        pixels ? 1.0 / normalisation.deviations[lane] / image.quantization.scale() : 1;
    const double offset =
        pixels ? image.quantization.zero_point() - normalisation.means[lane] * gain : -128;
    Require(gain > 0x1p-30 && gain < 0x1p14 && std::abs(offset) < 0x1p15,
            "the mean and deviation of '{}' do not suit its scale", image.name);
    const int shift = 14 - std::ilogb(gain);
    PatchField(task, {fields[lane][0]}, std::min(std::lround(std::ldexp(gain, shift)), 0x7fffL));
    PatchField(task, {fields[lane][1]}, shift);
    PatchField(task, {fields[lane][2]}, std::lround(offset));
  }
  // The file leaves the lanes off, and the vendor's runtime was seen to switch them on.
  PatchField(task, {&cna::kRuntimePatch}, 0x111 * ((1 << lanes) - 1));
}

}  // namespace

bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  std::vector<std::vector<Task>>& tasks) {
  bool packed = false, otherwise = false;
  TaskFields fields;
  for (std::vector<Task>& of_node : tasks) {
    for (Task& task : of_node) {
      fields.Apply(task);
      const bool reads = std::ranges::any_of(task.relocations, [&](const Task::Relocation& one) {
        return one.target.buffer == index;
      });
      const bool converts = fields.Enables(cna::kBlock) && fields[cna::kKind] == kPackedInt8;
      if (reads && converts)
        SetConverter(task, file.tensors[index], fields[cna::kFetchChannels], normalisation);
      (converts ? packed : otherwise) |= reads;
    }
  }
  if (packed && otherwise) {
    Fail(ErrorKind::kUnsupported, "'{}' is read both through the image converter and without it",
         file.tensors[index].name);
  }
  return packed;
}

}  // namespace rocket::rknn
