// SPDX-License-Identifier: MIT
// The CPU's part of a vendor's model: its ports, the operators that are left to the CPU, and moving
// tensors into and out of the NPU's memory.
#pragma once

#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/rknn/file.h"
#include "userspace/program/program.h"

namespace rocket::rknn {

// Describes a tensor for the CPU, which holds fp16 as float32. Its axes are in that order.
Tensor TensorOf(const Entry& entry, const onnx::Order& order);
// Returns the order of an input's axes, which for an image is NHWC.
onnx::Order InputOrder(const Entry& entry);

// Each method appends steps to the Program, whose buffer 0 holds the activations.
class Host {
 public:
  Host(const File& file, size_t file_bytes, Program& program);

  static bool CanRun(const Node& node);

  // `converted` says that the NPU's image converter quantises the input.
  void AddInput(int index, const Normalisation& normalisation, bool converted);
  void Run(const Node& node);
  // Drops the host's value of a tensor that an operator on the NPU has just written.
  void Forget(int index);
  // Records the distance between a cube's channel groups, as the tasks have it.
  void SetStride(int index, int64_t group_stride) { strides_.try_emplace(index, group_stride); }
  // Copies a tensor that the host holds to the NPU's memory, if the NPU reads it and lacks it.
  void Pack(int index);
  void AddOutput(int index);

  // Adds a tensor that is never stored, so that a Placement can name it.
  TensorId Describe(int index);

  void Finish();

 private:
  onnx::Value ValueOf(int index);
  onnx::Value Unpack(int index);
  onnx::Value Normalised(const onnx::Value& given, const Normalisation& normalisation);
  std::optional<TensorId> NormalisedByTable(int index, TensorId pixels,
                                            const Normalisation& normalisation);
  // Returns `value` in the type and quantisation that the file gives tensor `index`.
  TensorId Stored(int index, const onnx::Value& value, const onnx::Order& order);
  void PackBytes(int index, TensorId bytes);
  // Returns the tensor as the NPU stores it, seen as int8, along with its cube.
  std::pair<Tensor, Cube> CubeOf(int index) const;
  void Append(Step step);
  void Flush();

  const File& file_;
  Program& program_;
  SourceFile no_file_{SharedBytes()};  // Its nodes hold no ONNX constants to read.
  onnx::Context context_;
  onnx::Node no_node_;
  onnx::Call call_{context_, no_node_, {}};
  std::map<int, onnx::Value> values_;
  std::set<int> on_npu_;
  std::map<int, int64_t> strides_;
  size_t flushed_ = 0;  // How many of the operators have become steps.
};

}  // namespace rocket::rknn
