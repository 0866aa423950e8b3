// SPDX-License-Identifier: MIT
// A Case is a generator's program, with the operators that it was made from. Other generators' are
// read from vendor cases and job folders.
#pragma once

#include <compare>
#include <functional>
#include <string>
#include <vector>

#include "userspace/base/json.h"
#include "userspace/npu/fixed_tiling.h"
#include "userspace/npu/rk3576/decoder.h"
#include "userspace/runtime/job_image.h"

namespace rocket::evidence::rk3576 {

using namespace rocket::rk3576;  // NOLINT(google-build-using-namespace)

// This is one operator, or one tile of it that has an output of its own.
struct Layer {
  Graph graph;
  CompileOptions options;
  // These say where its cubes start in the other program, and what strides they have there.
  BufferRef input;
  BufferRef output;
  int64_t input_stride;
  int64_t output_stride;
  std::vector<size_t> tasks;
};

struct Case {
  explicit Case(Program whole) : program(std::move(whole)), tasks(DecodeTasks(program)) {}

  struct Part {
    std::string name;
    // Fails with ErrorKind::kUnsupported if our graphs have no such operator.
    std::function<Layer(const Case&)> load;
  };

  Program program;
  std::vector<TaskFields> tasks;
  std::vector<Part> parts;
};

// Makes a Case of the vendor's plan for core 0. `file` must outlive it.
Case VendorCase(const Json& file);

// Makes a Case of a job folder that also describes its operator. The Case has a part for each
// expected output. `job` is the text of `file`; it and `image` must outlive the result.
Case JobCase(const std::string& file, const Json& job, const JobImage& image);

// These are the values that a convolution task's table holds for one of its channels.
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

  auto operator<=>(const Corner&) const = default;
};

// Returns where in the layer's output a convolution task starts.
Corner CornerOf(const Layer& layer, const TaskFields& task);

// Makes a graph of one convolution, or of one pool, which takes no weights. With float weights,
// `biases` are the bits of floats.
Graph GraphOf(Operator::Kind kind, Tensor input, Tensor output, Tensor weights = {},
              const std::vector<int32_t>& biases = {});

// Reads an operator's "kernel", "stride", "pad" and, if it has one, "dilation".
Window WindowOf(const Json& op);

// Returns an int8 feature map that has been validated.
Tensor FeatureMap(const char* name, const Json& channels, const Json& height, const Json& width,
                  const Json& scale, const Json& zero_point);

// Fails with ErrorKind::kUnsupported, since our graphs have nothing like `what`.
[[noreturn]] void Unsupported(const std::string& what);

}  // namespace rocket::evidence::rk3576
