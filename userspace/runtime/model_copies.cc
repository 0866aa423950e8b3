// SPDX-License-Identifier: MIT
#include "userspace/runtime/model_copies.h"

#include "userspace/device/open.h"

namespace rocket {

ModelCopies::ModelCopies(const Model& model, size_t lanes) : model_(model) {
  const DeviceInfo& info = model.device().info();
  if (lanes > 1 && model.CanSpreadFrames()) spread_.emplace(model, model.device(), Cores::kFrames);
  while (copies_.size() + 1 < std::min<size_t>(lanes, info.parallel_files)) {
    Copy& copy = copies_.emplace_back(Copy{OpenDevice(info.name)});
    copy.model = std::make_unique<Model>(model, *copy.device);
  }
}

}  // namespace rocket
