// SPDX-License-Identifier: MIT
// The CPU's part of a vendor's model: its ports, the operators that are left to the CPU, and moving
// tensors into and out of the NPU's memory.
#pragma once

#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/rknn/file.h"
#include "userspace/program/program.h"

namespace rocket::rknn {

// Each method appends steps to the Program, whose buffer 0 holds the activations.
class Host {
 public:
  Host(const File& file, size_t file_bytes, Program& program);

  static bool CanRun(const Node& node);

  // `converted` if the NPU's converter quantises it.
  void AddInput(int index, const Normalisation& normalisation, bool converted);
  void Run(const Node& node);
  // After an operator of the NPU that wrote it.
  void Forget(int index);
  // `group_stride` is what the tasks take it to be.
  void SetStride(int index, int64_t group_stride) { strides_.try_emplace(index, group_stride); }
  // Unless the NPU has it already, or it has no value.
  void Pack(int index);
  void AddOutput(int index);

  // A tensor that is never stored, for a Placement.
  TensorId Describe(int index);

  void Finish();

 private:
  onnx::Value ValueOf(int index);
  onnx::Value Unpack(int index);
  onnx::Value Normalised(const onnx::Value& given, const Normalisation& normalisation);
  // In the type and encoding that the file gives `index`.
  TensorId Stored(int index, const onnx::Value& value, const onnx::Order& order);
  void PackBytes(int index, TensorId bytes);
  // As the NPU keeps it: the tensor of int8, and its cube.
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
  size_t flushed_ = 0;  // Of the operators.
};

}  // namespace rocket::rknn
