// SPDX-License-Identifier: MIT
// Another generator's program, with the operators that it was made from.
#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "userspace/npu/fixed_tiling.h"
#include "userspace/npu/rk3576/decoder.h"

namespace rocket::evidence::rk3576 {

using namespace rocket::rk3576;  // NOLINT(google-build-using-namespace)

// One operator, or one tile of it that has an output of its own.
struct Layer {
  Graph graph;
  CompileOptions options;
  // Where its cubes start in the other program, and the strides that the generator gives them.
  BufferRef input;
  BufferRef output;
  int64_t input_stride;
  int64_t output_stride;
  std::vector<size_t> tasks;
};

struct Case {
  struct Part {
    std::string name;
    // Fails with ErrorKind::kUnsupported if our graphs have no such operator.
    std::function<Layer(const Case&)> load;
  };

  Program program;
  std::vector<TaskFields> tasks;
  std::vector<Part> parts;
};

// What a convolution task's table holds for one of its channels.
struct Coefficients {
  int32_t bias;
  int input_sum_factor;
  int gain;
};

Coefficients CoefficientsOf(const Program& program, const TaskFields& task, int64_t channel);
Scaling ScalingOf(const Program& program, const TaskFields& task);

// Returns how many steps of the output each unit of a positive sum is worth.
double GainOf(const Program& program, const TaskFields& task, int64_t channel);

struct Corner {
  int channel;
  int row;

  bool operator<(Corner other) const {
    return std::tie(channel, row) < std::tie(other.channel, other.row);
  }
};

// Returns where in the layer's output a convolution task starts.
Corner CornerOf(const Layer& layer, const TaskFields& task);

// Makes a graph of one convolution, or of one pool, which takes no weights.
Graph GraphOf(decltype(Operator::kind) kind, Tensor input, Tensor output, Tensor weights = {},
              const std::vector<int32_t>& biases = {});

}  // namespace rocket::evidence::rk3576
