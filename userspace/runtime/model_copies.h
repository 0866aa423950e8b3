// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <vector>

#include "userspace/runtime/model.h"

namespace rocket {

// Mainline's driver runs the jobs of one open file one at a time, and each file has addresses of
// its own. There, frames can use several cores only if each has a copy of the Model, in a file of
// its own. On our driver, the frames share a copy that has jobs for each core, and the same
// weights.
class ModelCopies {
 public:
  // `model` is loaded, and must outlive this object.
  ModelCopies(const Model& model, size_t lanes);

  const Model& For(size_t lane) const {
    const size_t index = lane % (copies_.size() + 1);
    return spread_ ? *spread_ : index == 0 ? model_ : *copies_[index - 1].model;
  }

 private:
  struct Copy {
    std::unique_ptr<Device> device;
    std::unique_ptr<Model> model;
  };

  const Model& model_;
  std::optional<Model> spread_;
  std::vector<Copy> copies_;
};

}  // namespace rocket
