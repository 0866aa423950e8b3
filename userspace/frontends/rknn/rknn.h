// SPDX-License-Identifier: MIT
// Loads the models that Rockchip's compiler makes.
#pragma once

#include "userspace/frontends/options.h"
#include "userspace/program/program.h"

namespace rocket {

// It is also true of a model that cannot be loaded, such as an encrypted one.
bool LooksLikeRknn(ByteView file);

// Makes a Program of the file's own tasks. It takes the plan for the core that `options` name, and
// the first graph that has their shapes. Any core can run any core's plan, but two jobs can overlap
// only if their plans differ. With Cores::kLayers, it takes the plan for all the cores
// wherever that is modelled to gain.
Program LoadRknn(ByteView file, const ImportOptions& options = {}, Cores cores = Cores::kOne);

// An input or an output as the NPU stores it.
struct RknnPort {
  Tensor tensor;       // It has the source model's shape, and may be of float16.
  int group_channels;  // If it is stored as a cube or as an image, a pixel has so many side by
                       // side.
  // An input's real value is (given - mean) / deviation, unless these are empty.
  std::vector<float> means, deviations;
};

struct RknnGraph {
  const hw::Chip* chip;
  bool has_plan_for_each_core;
  std::vector<RknnPort> inputs, outputs;
};

// Returns the ports for each set of shapes that the file takes.
std::vector<RknnGraph> DescribeRknn(ByteView file);

// Returns the tasks of one of the chip's plans as they are stored, with a buffer for each of the
// file's tensors. The result can be decoded, but not run.
Program RknnTasks(ByteView file, const std::string& plan);

}  // namespace rocket
